# The scenes and questions of `edge-vla memory bench-recall`, all model-written. An answer is the
# name of a thing in the scene files, or null for a thing that is in none of these scenes.
format: 1
scenes: [glyphs, pictures, shapes, numbers, logos, names, faces, showcase, language/playroom,
         language/abroad, tables/animals.yaml, tables/food.yaml, tables/outings.yaml,
         tables/prizes.yaml, tables/seasons.yaml, tables/companies.yaml, tables/stars.yaml,
         tables/people.yaml, tables/figures.yaml, tables/letters.yaml]
sets:
  first:
    words:
      Where did you last see the coffee box?: coffee box
      where did you last see the red cube: red cube
      Where was the blue cube?: blue cube
      Have you seen a yellow ball?: yellow ball
      where did you last see the green cylinder?: green cylinder
      Where was the green ball last seen?: green ball
      where did you see the blue cylinder?: blue cylinder
      Where did you last see the owl?: owl
      Did you ever see a rocket?: rocket
      Where was the pizza?: pizza
      Where did you last see the duck?: duck
      where did you last see the dog?: dog
      Where was the moon?: moon
      Have you ever seen a cat?: cat
      Where did you last see the Spotify logo?: spotify
      Where was the Android logo?: android
      Where did you last see Taylor Swift?: taylor swift
      Where did you last see the letter Y?: Y
      Where did you last see the number 8?: '8'
      Where did you last see the person with glasses?: person with glasses
      Where did you leave the rice?: rice
      When did you last see the salt?: salt
      Where did you last see the pink cube?: pink cube
      Where did you last see the dolphin?: dolphin
      Have you seen a koala?: koala
      Where was the lemon?: lemon
      Where did you last see the PayPal logo?: paypal
      Where did you see Lionel Messi?: Lionel Messi
      Where was the letter G?: G
      Where was the number 17?: '17'
      Where did you last see the princess?: princess
      Where did you see the sailboat?: sailboat
      Tell me where the violin was.: violin
      Where did you last see the snowman?: snowman
      Where did you last see the card with 58 on it?: '58'
      Where was the mushroom?: mushroom
      Where was the Pinterest logo?: pinterest
      Where was the baby?: baby
      Where did you last see the tent?: tent
      Where did you last see the crown?: crown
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
    pictures: [owl, duck, spotify, tom cruise, koala, lemon, sailboat, paypal, '17', rice]
    unseen_pictures: [{emoji: zebra face}, {emoji: banana}, {emoji: bus}, {text: '48'}, {logo:
                      github}]
  second:
    words:
      Where did you leave the coffee?: coffee box
      Where did you last see the green cube?: green cube
      Where was the yellow cylinder?: yellow cylinder
      Where did the red block go?: red cube
      Where did you last see the blue block?: blue cube
      Where did you last see the tree?: tree
      Where was the apple?: apple
      Did you see a car?: car
      Where did you last see the heart?: heart
      Where was the star?: star
      Where did you last see the house?: house
      Where did you last see the YouTube logo?: youtube
      Where did you last see Snoop Dogg?: snoop dogg
      Where did you last see the letter A?: A
      Where did you last see the number 5?: '5'
      Where did you last see the blonde lady?: blonde lady
      Where did you put the peanuts?: peanuts
      Do you remember the tin of beans?: beans
      Where was the brown ball last seen?: brown ball
      Have you ever seen a butterfly?: butterfly
      Where did you last see the crab?: crab
      Where was the donut?: doughnut
      Where did you last see the Reddit logo?: reddit
      Where did you last see Jackie Chan?: Jackie Chan
      Where did you last see the letter N?: N
      Where was the number 94?: '94'
      Where did you see the police officer?: police officer
      Where was the taxi?: taxi
      Tell me where the trophy was.: trophy
      Where did you last see the sunflower?: sunflower
      Where was the card with 35 on it?: '35'
      Where did you last see the cookie?: cookie
      Where was the Dropbox logo?: dropbox
      Where did you see Bruno Mars?: Bruno Mars
      Did you ever see a volcano?: volcano
      Where did you last see the anchor?: anchor
      Where was the rainbow?: rainbow
      Where was the letter F?: F
      Where did you last see the guardsman?: guardsman
      Where did you leave the pasta box?: pasta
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
      Where did you last see the Firefox logo?: null
    pictures: [rocket, cat, youtube, crab, cookie, taxi, dropbox, '94', peanuts, anchor]
    unseen_pictures: [{emoji: wolf face}, {emoji: pineapple}, {emoji: trumpet}, {text: '25'}, {logo:
                      adidas}]
