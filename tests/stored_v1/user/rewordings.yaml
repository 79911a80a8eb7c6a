# Each task of the suite `policy` in other words. They are model-written, and were fixed before the
# first of them was tried. Do not edit them to suit a result.
format: 1
rewordings:
  put the milk box on the banana: locate the pack of milk and transfer it to the banana card
  put the milk box on the cake: the milk should end up on the picture of a birthday cake
  put the milk box in the bin: drop the milk pack into the container
  put the red cube on the carrot: grab the red block and set it down on the orange vegetable
  put the red cube on the banana: onto the banana, move the small red block
  put the red cube on the milk box: stack the red block on top of the pack of milk
  put the green ball in the bin: could you take the green sphere and leave it inside the bin
  put the red cube next to the cake: position the red block beside the dessert
  pick up the green ball: lift the green sphere off the table
  pick up the milk box: take hold of the pack of milk and raise it
  put the blue cube on the horse: find the blue block and carry it over to the horse picture
  put the blue cube on the guitar: I would like the blue block on the musical instrument
  put the blue cube in the tray: deposit the blue block inside the white container
  put the purple cylinder on the bicycle: pick up the purple can and place it on the bike
  put the purple cylinder on the guitar: on the guitar card, set down the violet cylinder
  put the purple cylinder on the blue cube: stand the purple can on top of the blue block
  put the yellow ball in the tray: the yellow sphere belongs in the tray
  put the purple cylinder next to the horse: bring the violet cylinder close to the animal
  pick up the yellow ball: please grasp the yellow sphere and hold it up
  pick up the blue cube: raise the blue block into the air
