# One skill of the registry.

string name
string description
string effect             # reads, stores, moves or halts
string[] requires         # The capabilities that it needs, as in BodyFeatures.
string input_schema       # JSON schemas.
string output_schema
string example            # Arguments, as a JSON object.
string revision           # Of a saved program: it changes when the program does. Empty for other skills.
