# The objects of the suite, from the YCB Object and Model Set (Calli et al., CC BY 4.0).
# Each key is a folder of the data set, whose URDF files give the masses in kilograms.
#
# `names` lists everything that a task may call the object, or that a listener could take for it.
# Two objects that share a name are never in one scene if its instruction uses that name.
# An object that `rolls` is never in a pile, and one that is `large` is never a bystander.
cracker_box: {mass: 0.411, names: [cracker box, box of crackers, crackers, red box, box]}
sugar_box: {mass: 0.514, names: [sugar box, box of sugar, sugar, yellow box, box]}
gelatin_box: {mass: 0.097, names: [Jell-O box, box of gelatin, small box, red box, box]}
foam_brick: {mass: 0.028, names: [foam block, block, red box, small box, box]}
wood_block: {mass: 0.729, names: [wooden block, block of wood, block, box]}
tomato_soup_can: {mass: 0.349, rolls: true, names: [soup can, can of soup, tomato soup, can]}
tuna_fish_can: {mass: 0.171, names: [can of fish, can]}
master_chef_can: {mass: 0.414, rolls: true, names: [coffee can, can of coffee, can]}
mustard_bottle: {mass: 0.603, names: [mustard bottle, mustard, yellow bottle, bottle]}
apple: {mass: 0.068, rolls: true, names: [apple, fruit]}
banana: {mass: 0.066, names: [banana, fruit]}
lemon: {mass: 0.029, rolls: true, names: [lemon, fruit]}
orange: {mass: 0.047, rolls: true, names: [orange, fruit]}
peach: {mass: 0.033, rolls: true, names: [peach, fruit]}
tennis_ball: {mass: 0.058, rolls: true, names: [tennis ball, ball]}
racquetball: {mass: 0.041, rolls: true, names: [blue ball, ball]}
softball: {mass: 0.191, rolls: true, names: [softball, ball]}
phillips_screwdriver: {mass: 0.097, names: [screwdriver, tool]}
adjustable_wrench: {mass: 0.252, names: [wrench, tool]}
large_clamp: {mass: 0.125, names: [clamp, tool]}
power_drill: {mass: 0.895, names: [power drill, drill, tool]}
scissors: {mass: 0.082, names: [scissors, tool]}
spoon: {mass: 0.03, names: [spoon]}
knife: {mass: 0.031, names: [knife]}
mug: {mass: 0.118, rolls: true, names: [mug, red mug, cup]}
a_cups: {mass: 0.013, rolls: true, names: [orange cup, small cup, cup]}
j_cups: {mass: 0.038, rolls: true, names: [yellow cup, cup]}
bowl: {mass: 0.147, rolls: true, names: [bowl, red bowl]}
plate: {mass: 0.279, large: true, names: [plate]}
dice: {mass: 0.0052, names: [dice, die, cube]}
b_colored_wood_blocks: {mass: 0.0108, names: [blue cube, blue block, wooden block, cube, block]}
b_lego_duplo: {mass: 0.0372, names: [purple block, Lego block, cube, block]}
e_lego_duplo: {mass: 0.0372, names: [blue Lego block, Lego block, blue block, block]}
