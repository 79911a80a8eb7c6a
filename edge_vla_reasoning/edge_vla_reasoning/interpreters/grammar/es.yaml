# Spanish. See en.yaml. Accents are ignored when words are looked up.
format: 1
endings: [o, a]
only_accent_shows_past: coloqué, llevé, dejé, tomé, agarré, levanté, señalé, moví
COURTESY: por favor, porfa, gracias, con cuidado, cuidadosamente, si puedes, muchas gracias,
  porfavor, por fa, despacio, lentamente, ahora mismo, rápido, buenos días, buenas tardes,
  si es posible
OPENER: hola, oye, robot, ahora, primero, finalmente, puedes, puede, podrías, podría, quiero que,
  necesito que, vale, bueno, venga, a ver, por último, podrias, puedes tú, pudieras, hay que,
  tienes que, debes, me gustaría que, quisiera que, te pido que, haz el favor de, hazme el favor de,
  serías tan amable de, sería posible, intenta, vamos a, favor de, no olvides, quieres,
  me harías el favor de, me haces el favor de, harías el favor de, podrías hacerme el favor de
MOVE: mueve, mueva, muevas, mover, pon, ponga, pongas, poner, coloca, coloque, coloques, colocar,
  lleva, lleve, llevar, deja, deje, dejar, mete, meta, meter, traslada, desplaza, apila, sitúa,
  trae, pones, pone, poné, ponme, mueves, colocas, llevas, lleves, metes, metas, dejas, dejes,
  pusieras, movieras, colocaras, llevaras, deposita, depositar, ubica, ubicar, guarda, guardar,
  pasa, apilar, trasladar, desplazar, situar, echa, suelta, introduce
MOVE_IT: ponl~, colócal~, muével~, lléval~, déjal~, métel~, ponerl~, colocarl~, moverl~, llevarl~,
  dejarl~, meterl~, póngal~, colóquel~, suéltal~, deposítal~, guárdal~
PICK: coge, coja, coger, recoge, recoger, toma, tome, tomar, agarra, agarrar, levanta, levante,
  levantar, sujeta, coges, cojas, agarras, agarres, agarre, levantas, levantes, recoja, recojas,
  tomes, alza, sostén
POINT: señala, señale, señalar, apunta, apunta a, apunta hacia, indica, muestra, muéstrame, señalas,
  señales, apuntar, apuntar a, apunta al, enséñame, indícame, señálame, mostrarme
FIND: busca, encuentra
UNSUPPORTED: empuja, tira, lanza, abre, cierra, gira, vierte, corta, limpia, ordena, rompe, dame,
  arroja, avienta, pinta, pega, voltea, rueda, aplasta, baila, canta, cuenta, dime, intercambia,
  quita, golpea, sacude
NEVER: nunca, jamás, nada, ni, evita, prohibido, ningún, ningun~, lejos de, deja de, dejar de,
  donde está, en su sitio, en paz, quiet~, prohíbo, prohibida, tampoco, olvídalo, es broma,
  era broma, abstente, evite, evitar, cancela
HALT: para, detente, alto, espera
NOT: no, pero no, y no, en vez de, en lugar de, excepto, salvo
WITHOUT: sin
CONDITION: si, cuando, mientras, a menos que, antes de, después de, o
EVERY: tod~, todos, todas, cada, ambos, ambas
STRAY: sino, pero, es, son, aquí, allí, ahí, yo, qué tal, cómo, por qué, he, ha, has
LEAVE: deja, deje, dejar, dejes, déjal~
GOES: va, van
PROVISO: mañana, ayer, más tarde, anoche, minutos, segundos, imagina, supón, supongamos, boca abajo,
  al revés, dijo, ya
REPORT: están, estaba, fue, cayó, puse, puso, moví, movió, quedó
CORRECTION: corrección, digo, quiero decir, quise decir, mejor dicho, o mejor
ANSWER: usa, quiero, me refiero a, coge, toma
IT: ello
PLURAL: cubos, bloques, cajas, bolas, pelotas, cilindros, latas, objetos, cosas
ANY: cualquier, cualquiera
THEN: luego, y luego, después, y después, entonces
AND: y
DET: el, la, los, las, un, una, este, esta, ese, esa, mi
RELATIVE: que, que está, que es
WITH: con, que lleva, que tiene, que muestra
OF: de, del, para
LINK:
  to: a, al, hacia, hasta, en
  "on": sobre, encima de, encima del, arriba de, arriba del
  in: dentro de, dentro del, adentro de, adentro del, en el interior de, en el interior del
  near: cerca de, cerca del, junto a, junto al, al lado de, al lado del
  left_of: a la izquierda de, a la izquierda del
  right_of: a la derecha de, a la derecha del
  below: debajo de, debajo del, bajo
  other: detrás de, detrás del, delante de, delante del
  between: entre
  from: desde
  nearest: más cercan~ a, más cercan~ al, más cerca de, más cerca del
  farthest: más lejan~ a, más lejan~ al, más lejos de, más lejos del, más alejad~ de,
    más alejad~ del
SIDE:
  left: izquierd~, de la izquierda, más a la izquierda, de más a la izquierda
  right: derech~, de la derecha, más a la derecha, de más a la derecha
  top: de arriba, superior
  bottom: de abajo, inferior
  middle: del medio, del centro, central, de en medio
EXTREME:
  least: más pequeñ~, pequeñ~, menor, más baj~
  most: más grande, grande, mayor, más alt~
ORDINAL: {1: "primer, primer~", 2: segund~, 3: "tercer, tercer~"}
PROPERTY: {even: par, odd: impar, prime: primo}
COMPARE: {">": "mayor que, más que, >", "<": "menor que, menos que, <", "=": "igual a, ="}
COLOUR: {red: "roj~, roj~s", orange: "naranja, anaranjad~", yellow: "amarill~, amarill~s",
  green: "verde, verdes", blue: "azul, azules", purple: "morad~, violeta, lila, púrpura",
  pink: "rosa, rosad~", brown: marrón, black: negr~, white: blanc~, grey: gris}
FORM: {cube: "cubo, cubos, cubito", block: "bloque, bloques", box: "caja, cajas",
  ball: "bola, bolas, pelota, pelotas, esfera, balón", cylinder: "cilindro, cilindros",
  can: "lata, latas", container: "contenedor, recipiente, bandeja, cesta, cesto, canasta,
  papelera, basura, cubo de basura, cubo de la basura, cubeta"}
CARD: tarjeta, carta, imagen, foto, dibujo, ficha
WRITTEN: palabra, nombre, que dice, que pone
NUMERAL: número, cifra, dígito
TABLE: mesa
LETTER: letra
THING: cosa, objeto, algo, objetos, cosas, todo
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
