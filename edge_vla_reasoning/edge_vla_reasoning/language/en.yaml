# The words that give an English instruction its structure. Names of things are never listed.
# Keys are the members of tokens.Tag; "~" stands for each of the endings.
format: 1
endings: ["", s]
COURTESY: please, pls, plz, kindly, thanks, thank you, thx, cheers, for me, carefully, gently,
  quickly, if you can, if you could, if you would, if you please, if possible, if you don't mind,
  if you wouldn't mind, when you can, when you get a chance, when you're ready, right now,
  right away, would you, will you, could you, can you, asap, thanks a lot, thank you very much,
  neatly, nicely, safely, softly, quietly, precisely, immediately, excuse me, good morning,
  good afternoon, good evening, for us, as well
OPENER: hey, hi, hello, ok, okay, alright, now, just, so, well, yes, robot, arm, first, firstly,
  finally, lastly, also, next, go ahead and, go and, go ahead, try to, try and, let's, let us, would you mind,
  do you mind, i want you to, i need you to, i'd like you to, i would like you to, you should,
  you can, you need to, you must, be so kind as to, be so kind and, be able to, possibly, maybe,
  help me, your task is to, it would be great if you could, i was wondering if you could,
  do me a favor and, do me a favour and, why don't you, don't forget to, make sure to, make sure you,
  make sure, make sure that, would it be possible to, is it possible to, great, good job, well done,
  is it possible for you to, would it be possible for you to, task, instruction, command, simply,
  your job is to, time to, i'd love it if you could, i would appreciate it if you could, um, yo
MOVE: move, go put, go move, go place, put, place, set, bring, drop, drop off, stack, lay, carry, transfer, shift, position,
  relocate, deliver, stick, pop, deposit, rest, park, insert, send, transport, leave, return,
  moving, putting, placing, setting, bringing, pick and place, i want, i need, i'd like,
  i would like
MOVE_IT: lower it, release it
PICK: pick, pick up, pickup, picking up, grab, grabbing, lift, lift up, take, grasp, grip, hold,
  hold up, get, fetch, raise
POINT: point, point at, point to, point out, point towards, pointing at, show, show me, indicate,
  hover over, hover above
FIND: find, locate, look for, identify, work out, figure out, calculate, compute, solve
GOES: goes, belongs, should go, should be, must go, must be, needs to go, needs to be, has to go,
  should be placed, should be put, should be moved, needs to be moved, ends up, should end up,
  must end up, needs to end up, has to be, is to go, ought to go, must be placed, must be moved
UNSUPPORTED: push, slide, throw, toss, open, close, pour, rotate, turn, flip, spin, cut, wave,
  dance, swap, sort, clear, clean, tidy, wipe, shake, break, smash, crush, hit, knock, press, pull,
  drag, roll, fold, fill, empty, give, hand, pass, remove, make, build, draw, write, paint, count,
  eat, destroy, squeeze, touch, cover, kick, nudge, shove, hide, ignore, inspect, describe,
  go, come, walk, drive, run, talk, speak, listen, look, welcome
NEVER: don't, dont, do not, never, must not, mustn't, should not, shouldn't, cannot, can't, won't,
  may not, avoid, refrain, forbidden, prohibited, not allowed, nothing, nowhere, neither, nor, none,
  under no circumstances, away from, alone, never mind, nevermind, untouched, anywhere but,
  anywhere except, doesn't, didn't
HALT: stop, halt, cancel, keep, wait, abort, forget, no
NOT: not, but not, and not, instead of, rather than, except, except for, other than, isn't
WITHOUT: without, with no
CONDITION: if, unless, when, whenever, while, until, once, before, after, as soon as, in case,
  provided, otherwise, or, either, because
EVERY: all, every, each, everything, both
STRAY: but, is, are, was, were, be, would, should, could, did, do, does, i, you, we, me, what,
  why, how, there, here, somewhere, anywhere, tomorrow, today, yesterday, later, yet, again, twice,
  slowly, very, really, halfway, almost, away, back, upside down, sideways, cm, mm, centimeter~,
  centimetre~, inches, degrees, seconds, minutes, kidding, them, instead, so, tonight, soon,
  maybe, perhaps, probably, partly, partially, eventually, sometime, they, he, she
THEN: then, and then, after that, afterwards, and after that, followed by
AND: and, &
DET: the, the only, whichever, a, an, this, that, my, your, our, some
ANY: any
IT: it, him, her
RELATIVE: that, which, who, whose, used, you use, you can, you would, you'd, you could, you might, where you,
  that is, which is,
  who is, that's, that are, that you, that can, is
WITH: with, wearing, showing, depicting, having, has, that has, which has, who has, that shows,
  which shows, containing, holding, displaying, featuring, bearing, picturing, shows, that displays,
  which displays, that depicts, which depicts, that features, that contains, which contains,
  that is showing, which is showing, representing, that represents, which represents
OF: of, for
PARTICLE: up, down, over, back, right, directly, straight, exactly, somewhere, to be, to go, moved,
  placed, to be placed, to be moved, sitting, lying, resting, located, so that it is, so it is,
  so it's, so that it's, so it sits, so that it sits, so it ends up, so that it ends up
LINK:
  to: to, towards, toward, at, ->, =>, →
  "on": on, onto, on to, upon, atop, on top of, on the top of, ontop, ontop of, to the top of,
    onto the top of
  above: above, over
  in: in, into, in to, inside, inside of, within
  near: near, near to, nearby, close to, closer to, next to, nextto, beside, besides, by, alongside,
    adjacent to, close by
  left_of: left of, to the left of, on the left of, on the left side of, to the left side of,
    at the left of, to left of, on the left hand side of
  right_of: right of, to the right of, on the right of, on the right side of, to the right side of,
    at the right of, to right of, on the right hand side of
  below: below, under, underneath, beneath
  between: between
  other: behind, in front of, around, through, against, across, outside
  from: from, out of, off, off of
  nearest: nearest, nearest to, closest, closest to
  farthest: farthest from, furthest from, farthest away from, furthest away from
SIDE:
  left: left, leftmost, left most, left hand, far left, furthest left, farthest left,
    furthest to the left, farthest to the left
  right: right, rightmost, right most, right hand, far right, furthest right, farthest right,
    furthest to the right, farthest to the right
  top: top, topmost, top most, upper, uppermost
  bottom: bottom, bottommost, bottom most, lower, lowermost
  middle: middle, center, centre, central
TABLE: table, desk, tabletop
SIDE_NOUN: side, corner, of the table
EXTREME:
  least: smallest, smaller, small, little, tiny, tiniest, lowest, least, minimum, min, lesser
  most: largest, larger, large, biggest, bigger, big, greatest, greater, highest, higher, maximum,
    max
  shortest: shortest, shorter
  tallest: tallest, taller
ORDINAL: {1: "first, 1st", 2: "second, 2nd", 3: "third, 3rd", 4: "fourth, 4th", 5: "fifth, 5th",
  6: "sixth, 6th"}
PROPERTY: {even: even, odd: odd, prime: prime, 1 digit: "single digit, one digit, 1 digit, 1-digit",
  2 digits: "double digit, two digit~, 2 digit~, 2-digit",
  3 digits: "triple digit, three digit~, 3 digit~, 3-digit"}
COMPARE:
  ">": greater than, larger than, bigger than, higher than, more than, >
  "<": less than, smaller than, lower than, fewer than, <
  "=": equal to, equals, equal, =
  multiple: divisible by, multiple of
COLOUR: {red: red, orange: orange, yellow: yellow, green: green, blue: blue, cyan: "cyan, turquoise,
  teal", purple: "purple, violet", pink: "pink, magenta", brown: brown, black: black, white: white,
  grey: "grey, gray"}
FORM: {cube: cube, block: "block, cuboid", box: box, ball: "ball, sphere", cylinder: cylinder,
  container: "bin, container, tray, basket"}
CARD: card, picture, image, photo, photograph, drawing, icon, emoji, tile, symbol
WRITTEN: word, name, text, says, saying, that says, which says, reads, that reads, labelled,
  labeled, marked, named, which reads, that spells, that is labelled,
  that is labeled, sign that says, sign saying, sign that reads, label that says
NUMERAL: "number, digit, numeral, value, numbered, integer, #"
LETTER:
  "": letter, capital, capital letter, character, uppercase, upper case, lowercase, lower case
  aeiou: vowel
  bcdfghjklmnpqrstvwxyz: consonant
LETTER_STEP:
  1: letter after, letter right after, letter just after, letter that comes after, letter following,
    letter which comes after, letter that comes right after, letter that follows, next letter after
  -1: letter before, letter right before, letter just before, letter that comes before,
    letter which comes before, letter that comes right before, letter preceding, letter that precedes
THING: other, one, thing, object, item, something, colored, coloured, printed, written, drawn, shaped
PERSON: person, man, woman, lady, guy, boy, girl, child, kid, gentleman, someone, somebody, face
NUMBER: {0: zero, 1: one, 2: two, 3: three, 4: four, 5: five, 6: six, 7: seven, 8: eight, 9: nine,
  10: ten, 11: eleven, 12: "twelve, dozen", 13: thirteen, 14: fourteen, 15: fifteen, 16: sixteen,
  17: seventeen, 18: eighteen, 19: nineteen, 20: twenty, 30: thirty, 40: forty, 50: fifty,
  60: sixty, 70: seventy, 80: eighty, 90: ninety, 100: hundred, 1000: thousand}
PLUS: plus, +, added to, increased by
MINUS: minus, -, less, reduced by, take away, decreased by, negative
TIMES: times, x, *, ×, ·, multiplied by, multiplied with, times as much as, lots of
DIVIDE: divided by, /, ÷, over
POWER: to the power of, to the power, raised to, raised to the power of, ^, **
RAISED: {2: "squared, ²", 3: "cubed, ³", double: doubled, triple: tripled, half: halved}
FUNCTION:
  root: square root of, square root, root of, sqrt, √
  cube_root: cube root of
  square: square of
  cube: cube of
  half: half of, half, half a, one half of, halve, halving
  third: third of, one third of
  quarter: quarter of, one quarter of
  double: twice, double, double of, doubling, twice as much as
  triple: triple, thrice, triple of
  next: number after, successor of, number that comes after, number following,
    number right after, number just after, number that follows, number which comes after,
    number that comes right after, next number after
  previous: number before, predecessor of, number that comes before, number preceding,
    number right before, number just before, number that precedes, number which comes before,
    number that comes right before
COMBINE:
  sum: sum of, total of, adding, addition of, add, add up
  product: product of, multiplying, multiply
  difference: difference of, difference between
  quotient: quotient of, dividing, ratio of, divide
  subtracting: subtracting, subtract
  mean: average of, mean of
RESULT: answer of, answer to, answer for, result of, solution of, solution to, value of, outcome of,
  what you get by, what you get from, what you get when you, what you get if you,
  number you get by, number you get from, number you get when you, number you get if you,
  number that you get when you, result when you, answer when you, result you get when you,
  answer you get when you, correct answer to, right answer to, correct result of
OPEN: (
CLOSE: )
