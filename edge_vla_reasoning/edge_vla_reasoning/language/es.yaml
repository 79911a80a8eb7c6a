# Spanish. See en.yaml. Accents are ignored when words are looked up.
format: 1
endings: [o, a]
COURTESY: por favor, porfa, gracias, con cuidado, cuidadosamente, si puedes
OPENER: hola, oye, robot, ahora, primero, finalmente, puedes, puede, podrías, podría, quiero que,
  necesito que
MOVE: mueve, mueva, muevas, mover, pon, ponga, pongas, poner, coloca, coloque, coloques, colocar,
  lleva, lleve, llevar, deja, deje, dejar, mete, meta, meter, traslada, desplaza, apila, sitúa, trae
MOVE_IT: ponl~, colócal~, muével~, lléval~, déjal~, métel~, ponerl~, colocarl~
PICK: coge, coja, coger, recoge, recoger, toma, tome, tomar, agarra, agarrar, levanta, levante,
  levantar, sujeta
POINT: señala, señale, señalar, apunta, apunta a, apunta hacia, indica, muestra, muéstrame
FIND: busca, encuentra
UNSUPPORTED: empuja, tira, lanza, abre, cierra, gira, vierte, corta, limpia, ordena, rompe, dame
NEVER: nunca, jamás, nada, ni, evita, prohibido, ningún, ningun~, lejos de
HALT: para, detente, alto, espera
NOT: no, pero no, y no, en vez de, en lugar de, excepto, salvo
WITHOUT: sin
CONDITION: si, cuando, mientras, a menos que, antes de, después de, o
EVERY: tod~, todos, todas, cada, ambos, ambas
STRAY: sino, pero, es, son, mañana, aquí, allí, ahí, lentamente, despacio
THEN: luego, y luego, después, y después, entonces
AND: y
DET: el, la, los, las, un, una, este, esta, ese, esa, mi
RELATIVE: que, que está, que es
WITH: con, que lleva, que tiene, que muestra
OF: de, del, para
LINK:
  to: a, al, hacia, hasta, en
  "on": sobre, encima de, encima del, arriba de, arriba del
  in: dentro de, dentro del
  near: cerca de, cerca del, junto a, junto al, al lado de, al lado del
  left_of: a la izquierda de, a la izquierda del
  right_of: a la derecha de, a la derecha del
  below: debajo de, debajo del, bajo
  other: detrás de, detrás del, delante de, delante del
  between: entre
  from: desde
  nearest: más cercan~ a, más cercan~ al, más cerca de, más cerca del
SIDE:
  left: izquierd~, de la izquierda, más a la izquierda
  right: derech~, de la derecha, más a la derecha
  top: de arriba, superior
  bottom: de abajo, inferior
  middle: del medio, del centro, central
EXTREME:
  least: más pequeñ~, pequeñ~, menor, más baj~
  most: más grande, grande, mayor, más alt~
ORDINAL: {1: "primer, primer~", 2: segund~, 3: "tercer, tercer~"}
PROPERTY: {even: par, odd: impar, prime: primo}
COMPARE: {">": "mayor que, más que, >", "<": "menor que, menos que, <", "=": "igual a, ="}
COLOUR: {red: roj~, orange: "naranja, anaranjad~", yellow: amarill~, green: verde, blue: azul,
  purple: "morad~, violeta", pink: "rosa, rosad~", brown: marrón, black: negr~, white: blanc~,
  grey: gris}
FORM: {cube: cubo, block: bloque, box: caja, ball: "bola, pelota, esfera", cylinder: cilindro,
  container: "contenedor, recipiente, bandeja, cesta, papelera"}
CARD: tarjeta, carta, imagen, foto, dibujo
WRITTEN: palabra, nombre, que dice
NUMERAL: número, cifra, dígito
TABLE: mesa
LETTER: letra
THING: cosa, objeto, algo
PERSON: persona, hombre, mujer, señor, señora, chic~, niñ~
NUMBER: {0: cero, 1: uno, 2: dos, 3: tres, 4: cuatro, 5: cinco, 6: seis, 7: siete, 8: ocho,
  9: nueve, 10: diez, 11: once, 12: doce, 13: trece, 14: catorce, 15: quince, 16: dieciséis,
  17: diecisiete, 18: dieciocho, 19: diecinueve, 20: veinte, 30: treinta, 40: cuarenta,
  50: cincuenta, 100: cien}
PLUS: más, +
MINUS: menos, -
TIMES: por, multiplicado por, veces, x, *, ×
DIVIDE: dividido por, dividido entre, entre, /, ÷
POWER: elevado a, ^
RAISED: {2: "al cuadrado, ²", 3: "al cubo, ³"}
FUNCTION: {root: "raíz cuadrada de, raíz de, √", half: mitad de, double: doble de,
  triple: triple de}
COMBINE: {sum: suma de, product: producto de, difference: "diferencia entre, diferencia de",
  quotient: cociente de}
RESULT: resultado de, respuesta de, respuesta a
OPEN: (
CLOSE: )
