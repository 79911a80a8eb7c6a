# French. See en.yaml. Accents are ignored when words are looked up.
format: 1
endings: ["", e]
COURTESY: s'il te plaît, s'il vous plaît, stp, svp, merci, doucement, délicatement, s il te plait,
  s il vous plait, sil te plait, sil vous plait, merci beaucoup, merci d'avance, lentement,
  tout de suite, avec soin, pour moi, vite
OPENER: bonjour, salut, robot, maintenant, d'abord, enfin, peux-tu, pouvez-vous, pourrais-tu,
  pourriez-vous, tu peux, est-ce que tu peux, veuillez, ok, bon, alors, allez, coucou, bonsoir,
  vous pouvez, tu pourrais, est-ce que vous pouvez, est-ce que tu pourrais,
  est-ce que vous pourriez, veux-tu, voulez-vous, il faut, tu dois, essaie de, essaye de, prière de,
  serait-il possible de, aurais-tu la gentillesse de
MOVE: déplace, déplacez, déplacer, mets, met, mettez, mettre, pose, posez, poser, place, placez,
  placer, dépose, déposez, déposer, apporte, apportez, amène, amenez, bouge, empile, range, mettes,
  mettiez, poses, posiez, places, déplaces, déposes, ranges, rangez, ranger, amener, apporter,
  bouger, empiler, empilez, emmène, porte, positionne, transfère, glisse
PICK: prends, prenez, prendre, ramasse, ramassez, ramasser, saisis, saisissez, attrape, attrapez,
  soulève, soulevez, soulever, prend, prennes, saisir, attraper, lève, lever, soulèves, ramasses
POINT: montre, montrez, montrer, montre-moi, montrez-moi, pointe, pointez, pointe vers, indique,
  indiquez, désigne, montres, pointer, indiquer, désigner, indique-moi, pointe sur, pointe du doigt
FIND: trouve, cherche
UNSUPPORTED: pousse, jette, lance, ouvre, ferme, tourne, verse, coupe, nettoie, trie, casse, donne,
  jeter, lancer, pousser, peins, colle, retourne, écrase, danse, chante, compte, échange, secoue,
  fais, enlève, dis
NEVER: ne, n', jamais, rien, ni, évite, évitez, interdit, aucun~, loin de, défense de, interdiction,
  interdite, interdis, tranquille, pas question, surtout pas, pas touche, annule, oublie,
  je plaisante, je rigole, reste, rester, cesse, éviter
HALT: arrête, arrêtez, stop, attends, laisse, laissez
NOT: pas, non, mais pas, et pas, et non, au lieu de, au lieu du, plutôt que, sauf
WITHOUT: sans
CONDITION: si, s'il, quand, lorsque, pendant, avant, à moins que, ou
EVERY: tout~, tous, toutes, chaque
STRAY: mais, est, sont, ici, je, j', tu, il, elle, nous, vous, était, été, pourquoi, comment
GOES: va, vont
PROVISO: demain, hier, plus tard, ce soir, minutes, secondes, imagine, supposons, à l'envers, déjà,
  en théorie
REPORT: mis, tombé, tombée, se trouve, semble, a été, roulé
CORRECTION: correction, je veux dire, je voulais dire, ou plutôt
ANSWER: prends, utilise, je veux
PLURAL: cubes, blocs, boîtes, balles, boules, cylindres, objets
ANY: n'importe quel, n'importe quelle, n'importe lequel
THEN: puis, et puis, ensuite, et ensuite, après ça
AND: et
DET: le, la, les, l', un, une, ce, cet, cette, mon, ma
IT: le, la
RELATIVE: qui, que, qui est, qui se trouve
WITH: avec, portant, qui porte, aux, qui montre
OF: de, du, des, d', pour
LINK:
  to: à, au, vers, jusqu'à, jusqu'au
  "on": sur, par-dessus
  above: au-dessus de, au-dessus du, au-dessus d'
  in: dans, à l'intérieur de, à l'intérieur du
  near: près de, près du, près d', à côté de, à côté du, à côté d', proche de, proche du
  left_of: à gauche de, à gauche du, à la gauche de, à la gauche du
  right_of: à droite de, à droite du, à la droite de, à la droite du
  below: sous, en dessous de, en dessous du
  other: derrière, devant
  between: entre
  from: depuis
  nearest: le plus proche de, le plus proche du, la plus proche de, la plus proche du,
    le plus près de, le plus près du, la plus près de, la plus près du
  farthest: le plus loin de, le plus loin du, la plus loin de, la plus loin du, le plus éloigné de,
    le plus éloigné du, la plus éloignée de, la plus éloignée du
SIDE:
  left: gauche, de gauche, le plus à gauche, la plus à gauche, tout à gauche
  right: droite, de droite, le plus à droite, la plus à droite, tout à droite
  top: du haut, en haut
  bottom: du bas, en bas
  middle: du milieu, du centre
EXTREME:
  least: plus petit~, le plus petit, la plus petite, petit~
  most: plus grand~, le plus grand, la plus grande, grand~, gros, grosse, plus gros, le plus élevé
ORDINAL: {1: "premier, première", 2: "deuxième, second~", 3: troisième}
PROPERTY: {even: pair, odd: impair}
COMPARE: {">": "plus grand que, supérieur à, >", "<": "plus petit que, inférieur à, <",
  "=": "égal à, ="}
COLOUR: {red: "rouge, rouges", orange: orange, yellow: "jaune, jaunes",
  green: "vert~, vert~s", blue: "bleu~, bleu~s", purple: "violet,
  violette", pink: rose, brown: marron, black: noir~, white: "blanc, blanche", grey: gris~}
FORM: {cube: "cube, cubes", block: "bloc, blocs, pavé", box: "boîte, boîtes, caisse",
  ball: "balle, balles, boule, boules, sphère", cylinder: "cylindre, cylindres",
  can: "canette, cannette, boîte de conserve",
  container: "bac, récipient, conteneur, panier, corbeille, poubelle, plateau"}
CARD: carte, image, photo, dessin
WRITTEN: mot, nom, qui dit, marquée
NUMERAL: nombre, chiffre, numéro
TABLE: table
LETTER: lettre
THING: chose, objet, quelque chose, celui, celle, autre, objets, tout
PERSON: personne, homme, femme, dame, monsieur, garçon, fille
NUMBER: {0: zéro, 1: un, 2: deux, 3: trois, 4: quatre, 5: cinq, 6: six, 7: sept, 8: huit, 9: neuf,
  10: dix, 11: onze, 12: douze, 13: treize, 14: quatorze, 15: quinze, 16: seize, 17: dix-sept,
  18: dix-huit, 19: dix-neuf, 20: vingt, 30: trente, 40: quarante, 50: cinquante, 100: cent}
PLUS: plus, +
MINUS: moins, -
TIMES: fois, multiplié par, x, *, ×
DIVIDE: divisé par, /, ÷
POWER: puissance, à la puissance, ^
RAISED: {2: "au carré, ²", 3: ³}
FUNCTION: {root: "racine carrée de, racine de, √", half: moitié de, double: double de,
  triple: triple de}
COMBINE: {sum: "somme de, somme d'", product: produit de, difference: "différence entre,
  différence de", quotient: quotient de}
RESULT: résultat de, réponse de, réponse à
OPEN: (
CLOSE: )
