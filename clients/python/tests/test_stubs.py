"""The stubs of "mcprt types --python", with mypy and third parties' servers, which are on the PATH."""

import re

from .support import Case

SERVERS = """
[servers.browser]
command = "playwright-mcp"
keep_alive = false
[servers.everything]
command = "mcp-server-everything"
[servers.memory]
command = "mcp-server-memory"
env = { MEMORY_FILE_PATH = "FOLDER/memory.jsonl" }
[servers.files]
command = "mcp-server-filesystem"
args = ["FOLDER"]
"""

HOSTILE = '"""\nimport injected\n"""\\\n# mypy: ignore-errors\n\r\x00\u2028\u202e\\N{x} "'

ODD_TOOLS = [
    *({"name": name, "inputSchema": {"type": "object"}} for name in ["str", "list", "dict", "int", "class", "run"]),
    {"name": HOSTILE, "inputSchema": {"type": "object"}},
    {"name": "none", "inputSchema": {"type": "object", "properties": {}}},
    {
        "name": "send",
        "description": HOSTILE,
        "inputSchema": {
            "type": "object",
            "required": ["from", "to", "size"],
            "$defs": {"node": {"properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}},
            "properties": {
                "from": {"type": "string"},
                HOSTILE: {"const": HOSTILE, "description": HOSTILE},
                "to": {"enum": [HOSTILE, "a]", "b", 1, -1, 1.5, True, None]},
                "size": {"type": "integer", "default": 3},
                "self": {"type": "string", "nullable": True},
                "tree": {"$ref": "#/$defs/node"},
                "both": {"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]},
                "open": {"properties": {"a": {}}, "additionalProperties": True},
                "counts": {"type": "object", "additionalProperties": {"type": "integer"}},
                "inner": {"properties": {"from": {"type": "string"}, HOSTILE: {}}, "required": ["from"]},
                "zip": {"enum": [f"code-{i}" for i in range(20_000)]},
            },
        },
    },
    {"name": "either", "inputSchema": {"type": "object", "oneOf": [{"properties": {n: {}}} for n in "ab"]}},
]

# mypy must find a mistake in each line that is marked, and in no other.
USES = """
from decimal import Decimal
import browser, everything, files, linear, mcprt, memory, odd_one

async def main() -> None:
    graph = await memory.read_graph()
    names: list[str] = [entity["name"] for entity in graph["entities"]]
    graph["entitys"]  # wrong
    await memory.create_entities(entities=[{"name": "a", "entityType": "b", "observations": names}])
    await memory.create_entities(entities=[{"name": "a"}])  # wrong
    await memory.open_nodes(names="a")  # wrong
    await browser.browser_navigate(url="about:blank")
    await browser.browser_take_screenshot()
    await browser.browser_navigate()  # wrong
    await browser.browser_navigate(url=1)  # wrong
    await browser.browser_navigate(url="", uri="")  # wrong
    await browser.browser_navigat(url="")  # wrong
    await browser.browser_click(target="a", button="fourth")  # wrong
    browser.browser_close()  # wrong
    await everything.get_sum(a=1, b=Decimal("0.1"))
    await everything.get_sum(a=1, b="2")  # wrong
    mcprt.wait(files.read_text_file(path="a"))["content"].upper()
    mcprt.wait(files.read_text_file(path="a"))["content"] + 1  # wrong
    await files.call_tool("any", {"a": 1}, raw=True)
    await files.call_tool(1)  # wrong

    await odd_one.str(a=1), odd_one.class_(), odd_one.run_(), odd_one.none(), odd_one.either(b=1)
    await odd_one.none(a=1)  # wrong
    await odd_one.send({"from": "a"}, to="a]", self=None, tree={"kids": [{"kids": []}]}, zip="code-19999")
    await odd_one.send(to=None, both={"a": 1, "b": 2}, open={"z": 1}, counts={"a": 1}, inner={"from": "a"})
    await odd_one.send(to="c")  # wrong
    await odd_one.send(to="b", counts={"a": "1"})  # wrong
    await odd_one.send(to="b", inner={})  # wrong
    odd_one.injected  # wrong
    try:
        await linear.list_issues(team="It has no stub, so it takes anything.")
    except (linear.NotEnabled, files.McpToolError) as error:
        error.may_have_run.upper()  # wrong
"""

JOB = """
import asyncio, pathlib, everything, files, memory

async def main(folder):
    paths = [str(path) for path in sorted(pathlib.Path(folder).glob("*.txt"))]
    texts = await asyncio.gather(*(files.read_text_file(path=path) for path in paths))
    notes = [{"name": path, "entityType": "note", "observations": [t["content"]]} for path, t in zip(paths, texts)]
    await memory.create_entities(entities=notes)
    print([entity["observations"] for entity in (await memory.search_nodes(query="launch"))["entities"]])
    print(await everything.get_sum(a=2, b=3))
    print([block["type"] for block in (await everything.call_tool("get-tiny-image", raw=True))["content"]])

asyncio.run(main("."))
"""


class RealServers(Case):
    def setUp(self) -> None:
        super().setUp()
        self.configure(SERVERS.replace("FOLDER", str(self.folder)))

    def test_mypy_finds_each_wrong_call(self) -> None:
        self.add_server("odd-one", tools=ODD_TOOLS)
        self.export()
        names = ["browser", "everything", "memory", "files", "odd-one"]
        self.run_program("mcprt", "types", "--python", "-o", self.exported, *names)
        self.assertNotRegex((self.exported / "odd_one.pyi").read_bytes().decode(), "[\r\x00\u202e]")
        (self.folder / "uses.py").write_text(USES)
        printed = self.run_program("mypy", "--strict", "uses.py", status=1, PYTHONPATH="", MYPYPATH=str(self.exported))
        wrong = {f"uses.py:{n}" for n, line in enumerate(USES.split("\n"), 1) if line.endswith("# wrong")}
        self.assertEqual(set(re.findall(r"(?m)^(\S+:\d+): error", printed)), wrong, printed)

    def test_a_job(self) -> None:
        (self.folder / "a.txt").write_text("The launch is in March.")
        (self.folder / "b.txt").write_text("Lunch is at noon.")
        self.export()
        self.assertEqual(
            self.run_python(JOB),
            "[['The launch is in March.']]\nThe sum of 2 and 3 is 5.\n['text', 'image', 'text']\n",
        )
