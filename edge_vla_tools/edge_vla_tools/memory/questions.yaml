# The tables and questions of `edge-vla memory bench-recall`, all model-written. An answer is the
# name of a thing in the scene files, or null for a thing that is on none of these tables.
format: 1
scenes: [glyphs, pictures, shapes, numbers, logos, names, faces, showcase, language/playroom,
         language/abroad, unseen/belongings, unseen/brands, unseen/celebrities, unseen/costumes,
         unseen/marks, unseen/pantry, unseen/ranks, unseen/sums, unseen/transport, unseen/wildlife]
sets:
  first:
    words:
      Where did you last see the coffee box?: coffee box
      where did you last see the red cube: red cube
      Where was the blue cube?: blue cube
      Have you seen a yellow ball?: yellow ball
      where did you last see the green cylinder?: green cylinder
      Where did you leave the tuna?: tuna
      When did you last see the mints?: mints
      Where did you put the popcorn?: popcorn
      Do you remember the raisins?: raisins
      Where did you last see the cocoa carton?: cocoa carton
      Where was the green ball last seen?: green ball
      where did you see the blue cylinder?: blue cylinder
      Where did you last see the owl?: owl
      Did you ever see a rocket?: rocket
      Where was the pizza?: pizza
      Where did you last see the duck?: duck
      where did you last see the dog?: dog
      Where was the moon?: moon
      Have you ever seen a cat?: cat
      Where did you last see the saxophone?: saxophone
      Tell me where the cactus was.: cactus
      Where did you last see the broccoli?: broccoli
      Where was the croissant?: croissant
      Where did you last see the helicopter?: helicopter
      Where did you see the ambulance?: ambulance
      Where did you last see the giraffe?: giraffe
      Have you seen a penguin?: penguin
      Where did you last see the Spotify logo?: spotify
      Where was the Android logo?: android
      Where did you last see the Nike logo?: nike
      Where did you last see Taylor Swift?: taylor swift
      Where did you see Keanu Reeves?: Keanu Reeves
      Where did you last see the letter Y?: "Y"
      Where was the letter K?: K
      Where did you last see the number 8?: "8"
      Where was the number 79?: "79"
      Where did you last see the card with 63 on it?: "63"
      Where did you last see the person with glasses?: person with glasses
      Where was the man with the turban?: turban
      Where did you last see the hourglass?: hourglass
      Where did you last see the tea box?: null
      Have you seen a zebra?: null
      Where did you last see the orange cube?: null
      Where was the purple ball?: null
      Where did you last see the number 9?: null
      Where was the letter Z?: null
      Where did you last see the Instagram logo?: null
      Have you seen Brad Pitt?: null
      Where did you last see the lion?: null
      Did you ever see a banana?: null
      Where was the bicycle?: null
      Where did you last see the hammer?: null
      Where did you last see the cereal box?: null
      Where did you put the sardines?: null
      Where was the number 48?: null
      Have you seen a guitar?: null
      Where did you last see the airplane?: null
      Where did you last see my keys?: null
      Where was the rabbit?: null
      Where did you last see the black cylinder?: null
    pictures: [owl, duck, cactus, tractor, octopus, spotify, "79", tuna, tom cruise, pretzel]
    unseen_pictures: [{emoji: zebra face}, {emoji: banana}, {emoji: bus}, {text: "48"}, {logo: github}]
  second:
    words:
      Where did you leave the coffee?: coffee box
      Where did you last see the green cube?: green cube
      Where was the yellow cylinder?: yellow cylinder
      Where did you last see the can of tuna?: tuna
      Have you seen the box of raisins?: raisins
      Where did you last put the cocoa?: cocoa carton
      Where did the red block go?: red cube
      Where did you last see the mint box?: mints
      When was the popcorn box last seen?: popcorn
      Where did you last see the blue block?: blue cube
      Where did you last see the tree?: tree
      Where was the apple?: apple
      Did you see a car?: car
      Where did you last see the heart?: heart
      Where was the star?: star
      Where did you last see the house?: house
      Do you remember seeing a telescope?: telescope
      Where did you last see the magnet?: magnet
      Where was the pretzel?: pretzel
      Where did you last see the avocado?: avocado
      Show me where you saw the watermelon.: watermelon
      Where did you last see the tractor?: tractor
      Where was the canoe?: canoe
      Where did you last see the hedgehog?: hedgehog
      Have you ever seen an octopus?: octopus
      Where did you last see the snail?: snail
      Where did you last see the YouTube logo?: youtube
      Where was the Airbnb logo?: airbnb
      Where did you see the McDonald's logo?: mcdonalds
      Where did you last see Snoop Dogg?: snoop dogg
      Where was Frida Kahlo?: Frida Kahlo
      Have you seen Usain Bolt?: Usain Bolt
      Where did you last see the letter A?: A
      Where was the letter W?: W
      Where did you last see the number 5?: "5"
      Where was the 41?: "41"
      Where did you last see number 86?: "86"
      Where did you last see the blonde lady?: blonde lady
      Where was the construction worker?: builder
      Where did you last see the euro sign?: €
      Where did you last see the milk carton?: null
      Have you seen an elephant?: null
      Where did you last see the yellow cube?: null
      Where was the red ball?: null
      Where did you last see the number 97?: null
      Where was the letter M?: null
      Where did you last see the Adidas logo?: null
      Have you seen Tom Hanks?: null
      Where did you last see the wolf?: null
      Did you ever see a pineapple?: null
      Where was the train?: null
      Where did you last see the scissors?: null
      Where did you last see the juice box?: null
      Where did you put the soup can?: null
      Where was the number 25?: null
      Have you seen a trumpet?: null
      Where did you last see the goose?: null
      Where did you last see my wallet?: null
      Where was the strawberry?: null
      Where did you last see the white ball?: null
    pictures: [rocket, cat, magnet, canoe, snail, youtube, "41", mints, Frida Kahlo, avocado]
    unseen_pictures: [{emoji: wolf face}, {emoji: pineapple}, {emoji: trumpet}, {text: "25"},
                      {logo: adidas}]
