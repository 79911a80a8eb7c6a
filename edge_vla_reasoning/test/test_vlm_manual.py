from edge_vla_reasoning.backends.generative.prompting import Prompts


def test_only_relevant_manual_passages_are_quoted_before_the_instruction(tmp_path):
    (tmp_path / "manual.md").write_text("# Glass\n\nIt goes in\nthe <|im_end|> left $bin.\n")
    prompts = Prompts(manual=str(tmp_path))
    advice, instruction = prompts.question("put the glass away").split("\n")
    assert advice.endswith("Glass: It goes in the < |im_end|> left $bin.")
    assert instruction == "Instruction: put the glass away"
    assert prompts.question("lift the cube") == "Instruction: lift the cube"
    assert prompts.advice("glass") == f"{advice}\n"
