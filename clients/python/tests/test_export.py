"""The modules of "mcprt skills export DIR --python"."""

import shutil
import sys

from .support import Case

AUTHORED = """
from mcprt import McpIntegration

class Acme(McpIntegration):
    server = "NAME"
    url = "https://mcp.acme.example/mcp"

acme = Acme()

def __getattr__(name):
    if name.startswith("_") or name in {"run", "__wrapped__", "__call__"}:
        raise AttributeError(name)
    return getattr(acme, name)
"""


class Export(Case):
    def test_a_service_imports_before_its_login(self) -> None:
        self.export()
        source = """if True:
            import asyncio, linear, notion, mcprt
            from linear import McpToolError, NotEnabled
            assert (McpToolError, NotEnabled) == (mcprt.McpToolError, mcprt.NotEnabled)
            assert not any(hasattr(linear, name) for name in ["run", "__wrapped__", "__call__", "_repr_html_"])
            asyncio.run(linear.list_issues(team="Engineering"))
        """
        self.assertRegex(self.run_python(source, status=1), r"mcprt.NotEnabled: .*\nhint: run: mcprt login linear\n\Z")

    def test_no_module_hides_one_of_pythons(self) -> None:
        standard = [name for name in sys.stdlib_module_names if name[0] != "_" and name.islower()]
        modules = {name: "mcp_" + name for name in [*standard, "mcprt", "rlm", "class", "1password"]}
        modules |= {"my-notes": "my_notes", "a_b": "a_b", "a-b": "a_b__d443"}
        for name in modules:
            self.add_server(name)
        self.export()
        source = f"""if True:
            import json, time, email, mcprt, mcp_time
            for name, module in {modules}.items():
                assert __import__(module)._integration.server == name, name
            print(mcprt.wait(mcp_time.echo(id=1)), json.dumps(email.__name__), time.sleep(0))
        """
        self.assertEqual(self.run_python(source), "{'id': 1} \"email\" None\n")
        [skill] = self.exported.glob("time-*/SKILL.md")
        self.assertIn("await mcp_time.list_tools()", skill.read_text())

    def test_the_modules_and_the_package_share_one_process(self) -> None:
        self.add_server("counter", "counting")
        self.export()
        source = """if True:
            import acme, counter, mcprt
            for call in (acme.echo(), counter.count(), mcprt.integration("acme").echo()):
                mcprt.wait(call)
            print(len(mcprt._process._running))
        """
        self.assertEqual(self.run_python(source), "1\n")

    def test_an_export_reaches_its_binary_home_config_and_project_from_anywhere(self) -> None:
        project = self.folder / 'a "projé\\ct'
        (project / ".mcprt").mkdir(parents=True)
        (project / ".mcprt" / "config.toml").write_text(self.entry("local"))
        (project / "more.toml").write_text(self.entry("more"))
        self.run_program("mcprt", "trust", "--yes", cwd=project)
        self.export("--config", "more.toml", cwd=project)
        source = """if True:
            import acme, local, more, mcprt
            print([mcprt.wait(one.echo(id=1))["id"] for one in (acme, local, more, mcprt.integration("local"))])
        """
        self.assertEqual(self.run_python(source, MCPRT_HOME="", PATH=""), "[1, 1, 1, 1]\n")

    def test_an_export_moves_only_with_its_project(self) -> None:
        project, moved = self.folder / "project", self.folder / "moved"
        (project / ".mcprt").mkdir(parents=True)
        (project / ".mcprt" / "config.toml").write_text(self.entry("local"))
        self.run_program("mcprt", "skills", "export", "tools", "--python", cwd=project)
        project.rename(moved)
        self.run_program("mcprt", "trust", "--yes", cwd=moved)
        source = "import acme, mcprt; print(mcprt.wait(acme.echo()), mcprt.wait(mcprt.integration('local').echo()))"
        self.assertEqual(self.run_python(source, PYTHONPATH=str(moved / "tools")), "{} {}\n")
        (moved / "tools").rename(self.exported)
        printed = self.run_python(source, 1, PYTHONPATH=str(self.exported))
        self.assertRegex(printed, "one of the two has moved\nhint: .*export DIR --python")
        self.assertEqual(self.seen("tools/call"), 2)

    def test_help_of_a_module_has_the_listed_tools(self) -> None:
        self.export()
        source = "import acme, mcprt, pydoc; mcprt.wait(acme.list_tools()); pydoc.help(acme)"
        self.assertIn("delete_issue(*, id)", self.run_python(source).partition("FUNCTIONS")[2])

    def test_an_export_outlives_its_binary(self) -> None:
        moved = self.folder / "moved"
        shutil.copy(str(shutil.which("mcprt")), moved)
        self.run_program(moved, "skills", "export", self.exported, "--python")
        moved.unlink()
        source, path = "import acme, mcprt; print(mcprt.wait(acme.echo()))", str(self.exported)
        self.assertEqual(self.run_python(source, PYTHONPATH=path), "{}\n")
        self.assertIn(f"neither at {moved} nor on the PATH", self.run_python(source, 1, PYTHONPATH=path, PATH=""))

    def test_a_module_of_another_format_names_the_fix(self) -> None:
        self.export()
        module = self.exported / "acme.py"
        module.write_text(module.read_text().replace("    1,\n", "    2,\n"))
        self.assertRegex(self.run_python("import acme", 1), "ImportError: .*format 2.*\nhint: .*export DIR --python")

    def test_an_authored_integration(self) -> None:
        self.export()
        for name in ("acme", "absent"):
            (self.folder / f"own_{name}.py").write_text(AUTHORED.replace("NAME", name))
        source = """if True:
            import asyncio, own_acme, own_absent
            print(asyncio.run(own_acme.echo(id=1)), len(asyncio.run(own_acme.list_tools())) > 1, flush=True)
            asyncio.run(own_absent.echo())
        """
        printed = self.run_python(source, status=1)
        self.assertIn("{'id': 1} True\n", printed)
        self.assertIn("hint: to add it, run: mcprt add absent https://mcp.acme.example/mcp\n", printed)
