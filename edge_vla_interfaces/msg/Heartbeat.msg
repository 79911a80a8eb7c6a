# A managed node's sign of life, sent twice a second and on every transition.

string node
uint64 run_id             # Drawn when the node starts, so a change shows a restart.
string state              # unconfigured, inactive, active or finalized
bool ready                # Active, with every input that it needs.
uint16 code               # Why the last transition failed. See ExecuteInstruction.
string message            # That failure, or what the node is waiting for.
