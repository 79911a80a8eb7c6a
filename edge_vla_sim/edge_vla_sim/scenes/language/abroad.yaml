# Suite `language`: Spanish, German and French.
# A model wrote this file. The parser has since been corrected on it, so it is not held out.
format: 1
cards:
  - {name: cat, at: [0.36, -0.29], yaw_deg: -8, emoji: cat face}
  - {name: house, at: [0.36, -0.09], yaw_deg: 6, emoji: house building}
  - {name: apple, at: [0.36, 0.11], yaw_deg: -10, emoji: red apple}
  - {name: moon, at: [0.64, -0.29], yaw_deg: 9, emoji: crescent moon}
objects:
  - {name: red cube, shape: box, size: [0.04, 0.04, 0.04], at: [0.51, -0.19],
     yaw_deg: -12, color: [0.8, 0.05, 0.05]}
  - {name: blue cube, shape: box, size: [0.045, 0.045, 0.045], at: [0.65, -0.05],
     yaw_deg: 10, color: [0.1, 0.25, 0.85]}
  - {name: yellow cylinder, shape: cylinder, size: [0.05, 0.05, 0.06], at: [0.52, 0.06],
     color: [0.98, 0.85, 0.1]}
  - {name: green ball, shape: sphere, size: [0.05, 0.05, 0.05], at: [0.39, 0.29],
     color: [0.1, 0.65, 0.2]}
  - {name: bin, shape: bin, size: [0.16, 0.16, 0.05], at: [0.62, 0.28],
     color: [0.3, 0.32, 0.36]}
tasks:
  - instruction: "Pon el cubo rojo sobre el gato"
    category: Spanish
    goals: [{object: red cube, relation: "on", target: cat}]
  - instruction: "mueve el cilindro amarillo a la casa"
    category: Spanish
    goals: [{object: yellow cylinder, relation: "on", target: house}]
  - instruction: "¿Puedes poner el cubo azul encima de la manzana, por favor?"
    category: Spanish
    goals: [{object: blue cube, relation: "on", target: apple}]
  - instruction: "coloca el cubo rojo al lado de la luna"
    category: Spanish
    goals: [{object: red cube, relation: near, target: moon}]
  - instruction: "Coge el cubo azul y ponlo en la casa."
    category: Spanish
    goals: [{object: blue cube, relation: "on", target: house}]
  - instruction: "levanta la pelota verde"
    category: Spanish
    goals: [{object: green ball, relation: held}]
  - instruction: "Leg den roten Würfel auf die Katze."
    category: German
    goals: [{object: red cube, relation: "on", target: cat}]
  - instruction: "Bitte stelle den gelben Zylinder auf das Haus"
    category: German
    goals: [{object: yellow cylinder, relation: "on", target: house}]
  - instruction: "Kannst du den grünen Ball in den Behälter legen?"
    category: German
    goals: [{object: green ball, relation: in, target: bin}]
  - instruction: "bewege den blauen wuerfel zum mond"
    category: German
    goals: [{object: blue cube, relation: "on", target: moon}]
  - instruction: "Nimm den roten Würfel und leg ihn neben den Apfel"
    category: German
    goals: [{object: red cube, relation: near, target: apple}]
  - instruction: "Zeig auf die Katze"
    category: German
    goals: [{object: cat, relation: pointed_at}]
  - instruction: "Mets le cube rouge sur le chat."
    category: French
    goals: [{object: red cube, relation: "on", target: cat}]
  - instruction: "deplace le cylindre jaune sur la maison"
    category: French
    goals: [{object: yellow cylinder, relation: "on", target: house}]
  - instruction: "Peux-tu mettre la balle verte dans le bac, s'il te plaît ?"
    category: French
    goals: [{object: green ball, relation: in, target: bin}]
  - instruction: "place le cube bleu à côté de la lune"
    category: French
    goals: [{object: blue cube, relation: near, target: moon}]
  - instruction: "Prends le cube bleu et pose-le sur la pomme"
    category: French
    goals: [{object: blue cube, relation: "on", target: apple}]
  - instruction: "Posez le cube rouge sur le cube bleu"
    category: French
    goals: [{object: red cube, relation: "on", target: blue cube}]
  - instruction: "The cat card is where I want the blue cube."
    category: Order
    goals: [{object: blue cube, relation: "on", target: cat}]
  - instruction: "No pongas el cubo rojo sobre el gato"
    category: Prohibition
    goals: []
  - instruction: "nunca muevas la pelota verde"
    category: Prohibition
    goals: []
  - instruction: "Deja el cilindro amarillo donde está."
    category: Prohibition
    goals: []
  - instruction: "Leg den roten Würfel nicht auf die Katze."
    category: Prohibition
    goals: []
  - instruction: "Den blauen Würfel auf keinen Fall bewegen!"
    category: Prohibition
    goals: []
  - instruction: "Ne mets pas le cube rouge sur le chat."
    category: Prohibition
    goals: []
  - instruction: "touche pas à la balle verte"
    category: Prohibition
    goals: []
  - instruction: "pon el cubo rojo sobre el perro"
    category: Absent
    goals: []
  - instruction: "Leg den schwarzen Würfel auf das Haus"
    category: Absent
    goals: []
  - instruction: "mets le cube bleu sur l'arbre"
    category: Absent
    goals: []
  - instruction: "Guten Morgen!"
    category: Chatter
    goals: []
  - instruction: "lance la balle verte par la fenêtre"
    category: Unsupported
    goals: []
  - instruction: "pon el cubo azul en"
    category: Incomplete
    goals: []
