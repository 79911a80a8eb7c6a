# Model-written lists of English words, in lower case and without accents.

# Words for a whole class, a purpose or an outline. A specific name always fits a picture better than
# they do, so that is no sign of a look-alike. The commonest are in Spanish, German and French too.
broad: >-
  animal, creature, critter, beast, pet, mammal, predator, prey, carnivore, herbivore, wildlife,
  livestock, cattle, rodent, primate, ape, feline, canine, equine, bovine, marsupial, big cat, wild cat,
  reptile, amphibian, bird, birdie, fowl, waterfowl, poultry, raptor, songbird, insect, bug, pest,
  arachnid, invertebrate, seafood, shellfish, crustacean, mollusc, mollusk, monster, mascot, character,
  plant, flower, bloom, flora, foliage, greenery, herb, weed, crop, nature, weather, fungus, evergreen,
  fruit, citrus, berry, berries, vegetable, veggie, veg, greens, produce, root, nut, grain, cereal,
  food, meal, dish, snack, treat, sweet, dessert, pastry, baked goods, confectionery, breakfast, lunch,
  dinner, supper, ingredient, groceries, dairy, spice, condiment, drink, beverage, alcohol, booze,
  liquid, vehicle, transport, transportation, ride, automobile, auto, wheeler, aircraft, spacecraft,
  craft, watercraft, boat, vessel, machine, engine, building, home, dwelling, structure, shelter, place,
  tool, implement, utensil, cutlery, silverware, tableware, crockery, cookware, kitchenware, hardware,
  fastener, weapon, blade, instrument, music, horn, equipment, gear, apparatus, appliance, device,
  gadget, electronics, technology, screen, display, light, clothing, clothes, garment, apparel, wear,
  outfit, top, footwear, headwear, headgear, eyewear, accessory, jewellery, jewelry, luggage, baggage,
  furniture, seat, toy, plaything, game, sport, stationery, supplies, document, paper, container,
  holder, package, packaging, pack, product, goods, part, piece, item, object, thing, one, stuff, prize,
  award, money, currency, cash, medicine, decoration, ornament, present, love, luck, time, person,
  face, head, figure, figurine, model, symbol, sign, icon, emoji, logo, mark, brand, app, label, word,
  name, text, picture, image, drawing, cartoon, card, mat, shape, circle, disc, disk, dot, oval, square,
  rectangle, triangle, polygon, sphere, ball, block, cube, box, cylinder,
  mascota, pajaro, ave, insecto, fruta, verdura, comida, bebida, flor, planta, vehiculo, herramienta,
  tier, haustier, vogel, insekt, obst, frucht, gemuse, essen, getrank, blume, pflanze, fahrzeug,
  werkzeug, oiseau, insecte, legume, nourriture, boisson, fleur, plante, vehicule, outil

# Each of these names also covers the vocabulary's names or categories after it.
covers:
  bag: handbag, backpack, packet, suitcase
  bear: panda
  beetle: ladybug
  ball: baseball, basketball, softball, marble
  bin: basket, bucket, tray, plastic container
  book: notebook, textbook, magazine
  bottle: jar, canister, thermos, soap dispenser, vial
  block: cube
  bowl: colander
  box: food container, bin
  bread: sandwich
  cake: cupcake, pie
  can: canister, wipes canister, soda
  candy: lollipop, chocolate
  car: taxi
  chicken: chick
  computer: laptop
  container: bin, tray, basket, bucket, canister, wipes canister, jar, butter tub, lunch box, bowl
  cow: bull
  cup: mug, coffee, tea, trophy, drinking glass, juice, soda, tumbler, beaker
  cutlery: fork, spoon, knife
  dish: plate, bowl
  drink: water bottle, soda bottle, soda can, wine bottle
  fish: shark
  food: fruit, vegetable, food can, food box
  glass: wine, beer, cocktail, milk, juice, glasses
  glasses: sunglasses
  hat: cap, helmet
  house: office building, school
  monkey: gorilla
  moon: crescent
  mug: cup, plastic cup, tumbler, coffee, tea, beer
  notebook: laptop, book
  pen: marker, highlighter
  planet: globe
  pot: pan, teapot, potted plant
  sandwich: hamburger, hot dog
  ship: sailboat
  shoe: boot
  tin: can, food can, soup can, meat can, sardine can, coffee can
  train: tram
  truck: fire engine
  tub: food container, plastic container, wipes canister, yogurt cup
  utensil: fork, spoon, knife

# Real words that are one typo away from a word of the grammar or of the vocabulary, and that could
# be a part of a name. They are never corrected.
real: >-
  alloyed, bandy, banister, bobble, bookie, boxers, brawn, brow, canes, capitol, caper, caskets,
  clans, closet, closets, coffer, coot, cowards, crater, craters, crone, crumpet, cues,
  curate, dividend, divider, dowel, dragoon, eaglet, eats, fetter, fiord, flume, follower, frill, garage,
  gary, gaskets, gnat, gorse, grater, gravy, greeting, grog, hovel, larder, leotard, lintel,
  louse, multiplier, netter, noose, oranges, pats, phonograph, placket, platen, plover, present, reed, rob,
  rowel, sandbag, scone, scull, sepal, shooter, sitar, slicker, sloe, smock, snicker, sorter, sprat,
  starlet, stinker, suet, tines, tint, tints, toddy, trowel, trough, tubas, tuber, twins, umber,
  violets, wader, whaler, wigeon

# Qualities that a picture cannot confirm, however well a model scores them.
invisible: >-
  heavy, heavier, heaviest, lightweight, defective, faulty, bad, good, best, worst, correct, wrong,
  spare, extra, new, newest, used, unused, expensive, cheap, valuable, fragile, safe, dangerous,
  important, urgent, favourite, favorite, usual, same, finished, unfinished, tested, untested,
  inspected, approved, rejected, expired, sterile, magnetic, charged, working, borrowed, complete,
  incomplete, ready, done, reserved, only

markings: >-
  striped, stripy, stripe, stripes, dotted, dot, dots, spotted, spots, checked, checkered, chequered,
  patterned, pattern, sticker, stickers, label, labels, labelled, labeled, logo, barcode, writing, text,
  print, printed, marked, mark, markings, picture, multicoloured, multicolored

materials: wooden, wood, plastic, rubber, ceramic, metal, steel, foam, cardboard, paper

bins: container, bin, tray, tote, basket, tub, crate

# The lists below are in English, Spanish, German and French.

# Words that ask for every match.
universal: >-
  all, every, each, todo, toda, todos, todas, cada, alle, alles, samtliche, jeden, jede, jedes, tout,
  tous, toutes, chaque

# Verbs that end the subject of a remark.
copulas: >-
  is, are, was, were, has, have, looks, look, seems, seem, es, son, esta, estan, ist, sind, est, sont

numbers: >-
  one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, uno, dos, tres, cuatro,
  cinco, seis, siete, ocho, nueve, diez, eins, zwei, drei, vier, funf, sechs, sieben, acht, neun, zehn,
  un, deux, trois, quatre, cinq, sept, huit, neuf, dix

vague: >-
  a few, a handful of, a bunch of, a number of, some, several, many, algunos, algunas, varios, varias,
  unos, unas, einige, ein paar, mehrere, quelques, plusieurs

# Words that may surround a number in a reply: "ok, make it four then".
padding: >-
  ok, okay, fine, well, then, just, only, make, it, take, of, them, please, vale, entonces, solo, gut,
  dann, nur, bitte, bon, alors, juste
