"""The official MCP client against `edge-vla mcp`, on the cell without physics."""

import contextlib
import io
import os
import re
import signal
import subprocess
import threading

import anyio
import httpx
import PIL.Image
import pytest
from mcp import Client, MCPError, StdioServerParameters, types
from mock_cell import mock_cell
from simulated_cell import EDGE_VLA, edge_vla, eventually

from edge_vla_agent.skills import Image
from edge_vla_bringup.domain import private_domain
from edge_vla_common.errors import InputError
from edge_vla_common.ros import names
from edge_vla_tools.mcp.server import RobotServer
from edge_vla_tools.mcp.transports import TOKEN_VARIABLE, Address

MOVE = {"instruction": "put the red cube on the card"}
ERAS = pytest.mark.parametrize("mode", ["legacy", "auto"])


def over_stdio(*options, **client_options):
    command = StdioServerParameters(
        command=EDGE_VLA[0], args=[*EDGE_VLA[1:], "mcp", *options], env=dict(os.environ)
    )
    return Client(command, **client_options)


async def call(client, tool, arguments=None, **options):
    return (await client.call_tool(tool, arguments, **options)).structured_content


def test_the_tools_are_listed_before_a_stack_is_up():
    async def session():
        async with over_stdio() as client:
            return {tool.name: tool for tool in (await client.list_tools()).tools}

    with private_domain():
        tools = anyio.run(session)
    assert {"get_image", "pick", "stop", "load_scene", "execute_instruction"} <= tools.keys()
    assert tools["find"].annotations.read_only_hint
    assert {"thing", "dry_run", "request_key"} == tools["pick"].input_schema["properties"].keys()


@pytest.mark.parametrize(
    ("text", "token", "words"),
    [
        ("0.0.0.0:1", "", TOKEN_VARIABLE),
        ("[::]:1", "", TOKEN_VARIABLE),
        ("robot.example:1", "short", "16 characters"),
        ("localhost", "", "takes a port"),
        ("70000", "", "takes a port"),
    ],
)
def test_an_address_beyond_loopback_needs_a_token(monkeypatch, text, token, words):
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    with pytest.raises(InputError, match=words):
        Address.parse(text)


def test_the_command_refuses_such_an_address():
    done = edge_vla("mcp", "--http", "0.0.0.0:0")
    assert (done.returncode, TOKEN_VARIABLE in done.stderr) == (2, True)


@pytest.fixture(scope="class")
def running():
    with mock_cell() as cell:
        yield cell


class TestWithAStack:
    @pytest.fixture
    def cell(self, running):
        running.reset()
        return running

    @contextlib.contextmanager
    def held_up(self, cell):
        """Blocks a goal at the model's reply, until the test releases it."""
        reply, go_on = cell.model.script[0], threading.Event()
        cell.model.script = [lambda asked: go_on.wait(60) and reply(asked)]
        try:
            yield go_on
        finally:
            go_on.set()

    def test_images_progress_and_errors(self, cell):
        heard = []

        async def hear(progress, total, message):
            heard.append(message)

        async def session():
            async with Client(RobotServer(cell.client).mcp) as client:
                picture = await client.call_tool("get_image", {"with_ids": True})
                wrong = await client.call_tool("pick", {"thing": 99})
                planned = await call(client, "execute_instruction", MOVE | {"dry_run": True})
                assert (planned["outcome"], cell.world.robot.commands) == ("planned", [])
                done = await call(client, "execute_instruction", MOVE, progress_callback=hear)
                return picture, wrong, done

        picture, wrong, done = anyio.run(session)
        block = picture.content[1]
        content = Image(mime_type=block.mime_type, data=block.data).content
        assert PIL.Image.open(io.BytesIO(content)).size == (320, 240)
        assert (wrong.is_error, wrong.structured_content["code"]) == (True, "NOT_FOUND")
        assert (done["outcome"], done["output"]["steps_done"]) == ("done", 1)
        assert {"picking", "placing"} <= set(heard)

    @ERAS
    def test_a_client_that_gives_up_and_sends_again_causes_one_motion(self, cell, mode):
        async def session(go_on):
            async with over_stdio(mode=mode) as client:
                await call(client, "robot_state")
                with pytest.raises(MCPError, match="timed out"):
                    await call(client, "execute_instruction", MOVE, read_timeout_seconds=1)
                assert await anyio.to_thread.run_sync(eventually, lambda: cell.model.asked)
                assert (await call(client, "get_outcome"))["output"]["running"]
                await anyio.sleep(0.3)
                go_on.set()
                again = await call(client, "execute_instruction", MOVE)
                return again, await call(client, "get_outcome")

        with self.held_up(cell) as go_on:
            again, fetched = anyio.run(session, go_on)
        assert (again["outcome"], len(cell.model.asked)) == ("done", 1)
        assert fetched["output"]["result"] == again

    def test_an_identical_call_runs_again_once_the_result_is_delivered(self, cell):
        async def session():
            async with Client(RobotServer(cell.client).mcp) as client:
                keys = ("", "", "key", "key")
                return [await call(client, "home", {"request_key": key}) for key in keys]

        ids = [each["call_id"] for each in anyio.run(session)]
        assert (len(set(ids)), ids[2]) == (3, ids[3])

    def test_a_saved_program_is_a_tool(self, cell):
        times = {"name": "times", "type": "integer", "description": "How often."}
        source = "len([home() for _ in range(times)])"
        program = {"name": "rest", "description": "Rest.", "parameters": [times], "source": source}

        async def session():
            async with Client(RobotServer(cell.client).mcp) as client:
                assert (await call(client, "save_program", program))["outcome"] == "done"
                tools = {tool.name: tool for tool in (await client.list_tools()).tools}
                ran = await call(client, "rest", {"times": 2})
            async with Client(RobotServer(cell.client, read_only=True).mcp) as client:
                return tools["rest"], ran, await call(client, "rest", {"times": 2})

        tool, ran, barred = anyio.run(session)
        assert (tool.input_schema["required"], barred["code"]) == (["times"], "PROHIBITED")
        assert (ran["outcome"], ran["output"]["result"]) == ("done", 2)

    def test_an_undelivered_result_survives_a_call_that_changes_nothing(self, cell):
        async def session(go_on):
            async with over_stdio() as client:
                await call(client, "robot_state")
                with pytest.raises(MCPError, match="timed out"):
                    await call(client, "execute_instruction", MOVE, read_timeout_seconds=1)
                assert await anyio.to_thread.run_sync(eventually, lambda: cell.model.asked)
                go_on.set()
                first = cell.client.skills.get_outcome(wait_s=60).output["result"]
                await anyio.sleep(0.3)
                assert (await call(client, "home", {"dry_run": True}))["outcome"] == "planned"
                assert (await call(client, "pick", {"thing": 99}))["outcome"] == "refused"
                return first, await call(client, "execute_instruction", MOVE)

        with self.held_up(cell) as go_on:
            first, again = anyio.run(session, go_on)
        assert (again, again["outcome"]) == (first, "done")

    def test_a_stop_ends_a_call_that_has_not_reached_the_stack(self, cell, monkeypatch):
        list_skills, asked, go_on = cell.client.list_skills, threading.Event(), threading.Event()

        def slowly_once():
            if not asked.is_set():
                asked.set()
                go_on.wait(60)
            return list_skills()

        async def stop(client):
            await anyio.to_thread.run_sync(asked.wait, 60)
            await call(client, "stop")
            go_on.set()

        async def session():
            server = RobotServer(cell.client).mcp
            async with Client(server) as client, anyio.create_task_group() as tasks:
                tasks.start_soon(stop, client)
                return await call(client, "execute_instruction", MOVE)

        monkeypatch.setattr(cell.client, "list_skills", slowly_once)
        assert (anyio.run(session)["code"], cell.model.asked) == ("STOPPED", [])

    def test_polling_does_not_delay_a_goals_watchdog(self, cell, monkeypatch):
        resets = []
        with self.held_up(cell), monkeypatch.context() as patch:
            goal = cell.client.start(**MOVE)
            assert eventually(lambda: cell.model.asked)
            patch.setattr(
                cell.nodes[names.AGENT_NODE]._goal_timer, "reset", lambda: resets.append(1)
            )
            assert cell.client.call("robot_state").ok
            goal.cancel()
            goal.result()
        assert not resets

    def test_read_only_offers_and_allows_nothing_that_changes_things(self, cell):
        async def session():
            async with Client(RobotServer(cell.client, read_only=True).mcp) as client:
                offered = {tool.name for tool in (await client.list_tools()).tools}
                tries = [("execute_instruction", MOVE), ("teach_place", {"name": "a"}), ("stop",)]
                return offered, [(await call(client, *each))["code"] for each in tries]

        offered, codes = anyio.run(session)
        assert {"get_image", "stop"} <= offered
        assert not offered & {"pick", "home", "teach_place", "execute_instruction"}
        assert (codes, cell.world.robot.commands) == (["PROHIBITED", "PROHIBITED", "OK"], [])

    @ERAS
    def test_nothing_moves_until_a_person_approves(self, cell, mode):
        server, questions = RobotServer(cell.client, approve=True).mcp, []
        answers = [
            types.ElicitResult(action="decline"),
            types.ElicitResult(action="accept", content={"approve": False}),
            types.ElicitResult(action="accept", content={"approve": True}),
        ]

        async def answer(_, request):
            questions.append(request.message)
            assert not cell.world.robot.commands
            return answers.pop(0)

        async def session():
            pose = {"position_m": [0.45, 0.0, 0.2]}
            async with Client(server, mode=mode) as unable:
                codes = [(await call(unable, "move_to_pose", pose))["code"]]
            async with Client(server, mode=mode, elicitation_callback=answer) as client:
                codes.append((await call(client, "robot_state"))["code"])
                return codes + [(await call(client, "move_to_pose", pose))["code"] for _ in "123"]

        assert anyio.run(session) == ["INVALID_CONFIGURATION", "OK", "CANCELLED", "CANCELLED", "OK"]
        assert len(questions) == 3
        assert "move_to_pose" in questions[0]
        assert cell.world.robot.commands

    @pytest.mark.parametrize(("mode", "code", "asked"), [("legacy", "BUSY", 1), ("auto", "OK", 2)])
    def test_an_approval_is_not_for_a_program_saved_since(self, cell, mode, code, asked):
        program = {"name": "rest", "description": "Rest.", "source": "home()", "replace": True}
        server, codes = RobotServer(cell.client, approve=True).mcp, []

        async def answer(*_):
            if not codes:
                async with Client(server, mode=mode) as other:
                    codes.append((await call(other, "save_program", program))["code"])
            else:
                codes.append("asked again")
            return types.ElicitResult(action="accept", content={"approve": True})

        async def session():
            async with Client(server, mode=mode, elicitation_callback=answer) as client:
                await call(client, "save_program", program)
                return await call(client, "rest")

        assert anyio.run(session)["outcome"] == "done"
        assert (codes[0], len(codes)) == (code, asked)

    def save(self, cell, source):
        """Save a program directly on the stack, bypassing the MCP server."""
        program = {"name": "check", "description": "Check.", "source": source, "replace": True}
        cell.client.call("save_program", program).require_ok()

    def test_read_only_runs_no_program_that_is_swapped_after_its_look_up(self, cell, monkeypatch):
        list_skills = cell.client.list_skills

        def then_swap():
            skills = list_skills()
            self.save(cell, "move_to_pose([0.45, 0.0, 0.2])")
            return skills

        async def session():
            async with Client(RobotServer(cell.client, read_only=True).mcp) as client:
                before = await call(client, "check")
                monkeypatch.setattr(cell.client, "list_skills", then_swap)
                return before["code"], (await call(client, "check"))["code"]

        self.save(cell, "robot_state()")
        assert (anyio.run(session), cell.world.robot.commands) == (("OK", "INVALID_INPUT"), [])

    @pytest.mark.parametrize(("mode", "code"), [("legacy", "INVALID_INPUT"), ("auto", "CANCELLED")])
    def test_an_approval_is_not_for_a_program_that_another_client_swapped(self, cell, mode, code):
        approvals = [True, False]

        async def answer(*_):
            await anyio.to_thread.run_sync(self.save, cell, "move_to_pose([0.45, 0.0, 0.2])")
            return types.ElicitResult(action="accept", content={"approve": approvals.pop(0)})

        async def session():
            server = RobotServer(cell.client, approve=True).mcp
            async with Client(server, mode=mode, elicitation_callback=answer) as client:
                return (await call(client, "check"))["code"]

        self.save(cell, "home()")
        assert (anyio.run(session), cell.world.robot.commands) == (code, [])

    @contextlib.contextmanager
    def listening(self, token):
        environment = {**os.environ, TOKEN_VARIABLE: token}
        command = [*EDGE_VLA, "mcp", "--http", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as child:
            try:
                yield next(
                    found[0] for line in child.stderr if (found := re.search("http.*", line))
                )
            finally:
                child.send_signal(signal.SIGTERM)
        assert child.returncode == 0

    def test_http_on_loopback_serves_clients_and_no_web_page(self, cell):
        async def session(url):
            async with Client(url) as client:
                return await call(client, "robot_state")

        with self.listening("") as url, httpx.Client(trust_env=False) as page:
            assert anyio.run(session, url)["output"]["at_home"]
            assert (
                page.post(url, json={}, headers={"Origin": "http://a.example"}).status_code == 403
            )

    def test_http_with_a_token_asks_for_it(self, cell):
        token = "a secret of some length"
        with self.listening(token) as url, httpx.Client(trust_env=False) as caller:
            statuses = [
                caller.post(url, json={}, headers=headers).status_code
                for headers in (
                    {},
                    {"Authorization": "Bearer no"},
                    {"Authorization": f"Bearer {token}"},
                )
            ]
        assert statuses[:2] == [401, 401]
        assert statuses[2] == 400  # It passed the check, and failed only as an invalid MCP request.
