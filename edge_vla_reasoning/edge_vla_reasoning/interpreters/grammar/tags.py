"""The parts of speech of the grammar."""

from enum import IntEnum, auto


class Tag(IntEnum):
    """A part of speech. A lexicon file lists the entries of each, some of them by value.

    The tags from ``COMMA`` on come from a word's spelling, and are in no lexicon.
    """

    # Words that ask for nothing.
    COURTESY = auto()  # "Please", "gently". Dropped anywhere.
    HESITATION = auto()  # "Um". Dropped anywhere.
    VIEW = auto()  # "From your perspective". Sets the viewpoint of the whole instruction.
    OPENER = auto()  # "Okay". Skipped at the start of a clause.
    TRAILER = auto()  # "Now". Skipped at the end of a clause.
    POLITE = auto()  # May come before a REQUEST: "it would be great" before "if you".
    REQUEST = auto()  # "You to". With the value "polite", only after POLITE words.
    ASKING = auto()  # Takes a gerund: "how about".
    REMARK = auto()  # A whole clause of small talk.
    REASON = auto()  # "Because".
    ANSWER = auto()  # Skipped at the start of a reply to "which one?".
    HEDGE = auto()  # "Directly", before a preposition.
    POSTURE = auto()  # "Sitting", before a preposition that locates a thing.
    RESULTING = auto()  # "So that it is", before a destination.

    # Verbs. The value of the first three is the action.
    VERB = auto()
    GERUND = auto()
    PARTICIPLE = auto()
    ALSO_NOUN = auto()  # A verb that often ends a name: "glue stick", "chess set".
    PARTICLE = auto()  # The "up" of "pick up".
    UNSUPPORTED = auto()  # An action that the robot does not have: "throw".
    WISH = auto()  # "I want".
    WANTED = auto()  # "That I want", after a noun.
    GOES = auto()  # "Belongs", "should".
    HELPER = auto()  # "Be", "end up", after GOES.
    MAY = auto()  # The "can" of "can the cube go ...?". "Make sure" has the value "sure".
    NEEDS = auto()  # With the value "top up", what the target already holds counts.
    COPULA = auto()
    STOOD = auto()  # Ends "where the cube was".
    EXISTS = auto()  # Introduces a thing: "there is", "look at".
    REACH = auto()  # "Reach over". Says how to get to a thing.
    WALK = auto()  # The robot's own motion: "turn left". With the value "to", a thing follows.
    ROLE = auto()  # "Target", before a colon.

    # Words that forbid, doubt or postpone. Only a rule that honours them may take them.
    NEVER = auto()  # Any prohibition.
    DONT = auto()  # Starts a prohibition with a verb.
    MUST_NOT = auto()  # The same after a subject.
    TOUCH = auto()  # A verb that only occurs in prohibitions. Its value is the action.
    SHUN = auto()  # "Stay away from".
    KEEP = auto()
    UNMOVED = auto()  # "Alone", after KEEP and a thing.
    STAYS = auto()
    HALT = auto()  # Marks a prohibition at the start of a clause.
    NOT = auto()
    NOR = auto()
    EXCEPT = auto()  # Always applies to the objects. With the value "instead", to either.
    WITHOUT = auto()
    CONDITION = auto()  # "If".
    PROVISO = auto()  # A time, a manner or a doubt, which the robot cannot take into account.
    STRAY = auto()  # A word that is never part of a name.

    # Words between clauses.
    AND = auto()
    BUT = auto()
    THEN = auto()
    SEQUENCE = auto()  # "Before", "after", "but first".
    CORRECTION = auto()  # "I mean". What follows replaces something said before.
    NO = auto()  # A CORRECTION if something precedes it. With "sorry", it may end the text.
    TOO = auto()
    INSTEAD = auto()
    SAME = auto()  # "Do the same for".
    AGAIN = auto()

    # Determiners and pronouns.
    DET = auto()  # The value is "a", "this", "its", "which", or the viewpoint of "my" and "your".
    EVERY = auto()  # The value is "each" or "both" for those words.
    ANY = auto()
    FEW = auto()
    SHARE = auto()  # "Half of".
    MORE = auto()
    IT = auto()
    THERE = auto()  # A preposition that needs no noun: "on top". Its value is the relation.
    VIEWER = auto()  # "Me", "you". Its value is the viewpoint.
    RECIPROCAL = auto()  # "Each other".
    WHAT = auto()  # A relative pronoun that is its own noun. Its value is that noun.
    OWNS = auto()  # The ending "'s".

    # What follows a noun.
    RELATIVE = auto()
    WITH = auto()
    PAIR = auto()  # Starts a verb's second object: the "with" of "swap A with B".
    OF = auto()
    FOR = auto()
    SIDE_OF = auto()  # Joins a side to its landmark.
    WRITTEN = auto()  # Introduces printed text. With the value "noun", it can start a phrase.
    SAME_COLOUR = auto()  # "Of the same colour".
    AS = auto()
    LINK = auto()  # A preposition. Its value is the spatial relation.
    MOTION = auto()  # A LINK that can only start a destination: "into".
    EXIT = auto()  # A LINK that takes a thing off its support: "out of".
    NEAREST = auto()  # "Closest". The value is "nearest" or "farthest".
    THAN = auto()
    UTMOST = auto()  # "All the way".
    DIRECTION = auto()  # "Forward".
    SLIGHT = auto()  # "A little".
    UNIT = auto()  # Its value is in metres.
    ANGLE = auto()  # A unit of angle. Its value is in degrees.
    TURN = auto()  # A whole angle, in degrees: "a quarter turn".
    SPIN = auto()  # "Clockwise". Its value is the sign.
    MANNER = auto()  # How to arrange things: "by colour".
    LAYER = auto()  # A place in a stack: "at the bottom".
    SPATIAL = auto()  # Another word that locates. It keeps a clause out of a thing's name.

    # The words of a noun phrase.
    SIDE = auto()  # "Left".
    SIDE_NOUN = auto()  # "Corner". Its value is the part of a `Region`.
    SPOT = auto()  # "Gap". With the value "free", it says that nothing lies there.
    DEPTH = auto()  # "Near" and "far", before a SIDE_NOUN.
    EXTREME = auto()  # "Largest".
    ORDINAL = auto()
    STATE = auto()  # "Empty".
    ADJECTIVE = auto()  # A quality that a model can check: "wooden".
    UNCHECKED = auto()  # A place or a size before a noun, which has no type: "outer", "6 mm".
    SHADE = auto()  # "Dark", before a colour.
    MATCHING = auto()  # With the value "sorted", each kind of thing has its own target.
    REST = auto()  # "Other".
    PROPERTY = auto()  # A property of a number: "even".
    COMPARE = auto()  # "Greater than".
    COLOUR = auto()
    FORM = auto()  # A shape that depth can measure: "cube".
    CARD = auto()
    NUMERAL = auto()  # The word "number".
    LETTER = auto()  # The word "letter". For "vowel", the value lists the letters allowed.
    LETTER_STEP = auto()  # "Letter after".
    ALPHABET = auto()
    TABLE = auto()  # The work surface.
    HERE = auto()  # "In front of you", after a word for the work surface.
    SUPPORT = auto()  # What things lie on or in. The value is "furniture", "flat" or "vessel".
    STACK = auto()
    MAT = auto()  # A blank card.
    GROUP = auto()  # "Cluster".
    THING = auto()  # A noun that fits anything. "One" has the value "one".
    MARKED = auto()  # "Coloured", "printed". Adds nothing to the word before it.
    CATEGORY = auto()  # A noun that may follow a name and add nothing to it.
    PERSON = auto()
    PLURAL = auto()
    PLURAL_AFTER = auto()  # A noun that is plural after this article, which is the value.
    TYPO_FOR = auto()  # A real word that is a common typo. Its value is the intended word.

    # Arithmetic.
    NUMBER = auto()
    PLUS = auto()
    MINUS = auto()
    TIMES = auto()
    DIVIDE = auto()
    POWER = auto()
    RAISED = auto()  # A postfix operator: "squared".
    FUNCTION = auto()  # A prefix operator: "half of".
    COMBINE = auto()  # An operator before a list: "sum of".
    RESULT = auto()  # "Result of".

    COMMA = auto()  # Brackets and dashes too.
    COLON = auto()
    FULL_STOP = auto()
    OPEN = auto()
    CLOSE = auto()
    QUOTED = auto()
    CODE = auto()  # A part number: "M6".


ESSENTIAL = (
    *(Tag.NEVER, Tag.DONT, Tag.MUST_NOT, Tag.NOT, Tag.NOR, Tag.EXCEPT, Tag.WITHOUT),
    *(Tag.CONDITION, Tag.PROVISO),
)
"""Words that change what is asked. They never become part of a name or a remark."""

PUNCTUATION = (Tag.COMMA, Tag.COLON, Tag.FULL_STOP)
