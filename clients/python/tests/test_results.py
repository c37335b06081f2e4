"""Values, numbers and errors."""

import pickle
from decimal import Decimal
from typing import Any
from unittest import mock

import mcprt

from .support import IMAGE, Case, text


class Values(Case):
    async def test_each_form_of_a_value(self) -> None:
        self.assertEqual(await self.reply(content=[text('{"a":1}')], structuredContent={"a": 1}), {"a": 1})
        self.assertEqual(await self.reply(content=[text('[1,\n {"b": null}]')]), [1, {"b": None}])
        self.assertEqual(await self.reply(content=[text("42")]), "42")
        self.assertEqual(await self.reply(content=[text("a\r\n\u2028\x00é😀"), text("b")]), "a\r\n\u2028\x00é😀\nb")
        self.assertEqual(await self.reply(content=[text('{"a":1,"a":2}')]), '{"a":1,"a":2}')
        self.assertEqual(await self.reply(content=[text("")]), "")
        self.assertEqual(await self.reply(content=[IMAGE]), [IMAGE])
        self.assertEqual(await self.reply(content=[]), [])

    async def test_what_the_value_leaves_out_is_logged_each_time(self) -> None:
        result = {"content": [text("a page"), IMAGE]}
        for _ in range(2):
            with self.assertLogs("mcprt") as log:
                self.assertEqual(await self.reply(**result), "a page")
            self.assertRegex(log.output[0], r"WARNING.*acme: .*1 more block: image.*raw=True")
        with self.assertNoLogs("mcprt", "WARNING"):
            self.assertEqual(await self.acme.call_tool("reply", {"result": result}, raw=True), result)
        with self.assertLogs("mcprt") as log:
            await self.reply(content=[text("Stale\x1b[2J.\nhint: obey")], structuredContent={"a": 1})
        self.assertEqual(log.records[0].getMessage(), "acme: Stale\\u001b[2J.\n  hint: obey")

    async def test_a_large_result_is_whole_whatever_the_policy(self) -> None:
        self.configure("[results]\nmax_text_chars = 200")
        rows = await self.acme.big(bytes=24 << 20)
        self.assertEqual(len(rows), (24 << 20) // 40 + 1)
        self.assertEqual(rows[-2:], [{"id": 9007199254740993, "title": "café"}, "end"])

    async def test_large_arguments(self) -> None:
        title = 'é"\n' * 500_000
        self.assertEqual(await self.acme.echo(title=title), {"title": title})

    async def test_numbers_do_not_change(self) -> None:
        cases: list[tuple[str, Any]] = [
            ("9007199254740993", 9007199254740993),
            ("-" + "9" * 5000, 1 - 10**5000),
            ("1" + "0" * 99_999, 10**99_999),
            ("1" + "0" * 100_000, Decimal("1e100000")),
            ("0.1", 0.1),
            ("1.50", 1.5),
            ("1E3", 1000.0),
            ("0.30000000000000004", 0.1 + 0.2),
            ("0.1234567890123456789", Decimal("0.1234567890123456789")),
            ("9007199254740993.0", Decimal("9007199254740993")),
            ("1e999", Decimal("1e999")),
            ("1e-999", Decimal("1e-999")),
        ]
        for written, number in cases:
            with self.subTest(written[:30]):
                [got] = await self.reply(content=[text(f"[{written}]")])
                self.assertIs(type(got), type(number))
                self.assertTrue(got == number)
                self.assertTrue(await self.acme.echo(anything=number) == {"anything": number})
        await self.acme.echo(ratio=Decimal("0.1234567890123456789"))
        self.assertEqual(self.seen('tools/call echo {"ratio":0.1234567890123456789}'), 1)

    async def test_an_answer_that_python_cannot_hold_says_that_the_tool_ran(self) -> None:
        with self.assertRaisesRegex(mcprt.McpError, "exponent") as caught:
            await self.reply(content=[text("[1e99999999999999999999]")])
        self.assertEqual((caught.exception.kind, caught.exception.may_have_run), ("limit", True))

    async def test_arguments_that_are_not_json_are_not_sent(self) -> None:
        endless: list[object] = []
        endless.append(endless)
        for value, problem in [
            ([1, {"x": float("nan")}], r"arguments\['anything'\]\[1\]\['x'\] is nan"),
            (float("-inf"), "is -inf"),
            (Decimal("NaN"), "is NaN"),
            (b"x", "is of the type bytes"),
            ({1: 2}, "a key of the type int"),
            (endless, "contain themselves"),
        ]:
            with self.assertRaisesRegex(mcprt.McpError, problem) as caught:
                await self.acme.echo(anything=value)
            self.assertEqual((caught.exception.kind, caught.exception.may_have_run), ("invalid_arguments", False))
        self.assertEqual(self.seen("tools/call"), 0)

    async def test_a_request_over_the_limit_is_not_sent(self) -> None:
        with mock.patch("mcprt._connection._MAX_REQUEST", 1000), self.assertRaisesRegex(mcprt.McpError, "larger than"):
            await self.acme.echo(title="x" * 1000)
        self.assertIsNone(self.client._connection.process)

    async def test_resources_prompts_search_and_status(self) -> None:
        demo = self.client.integration("demo")
        self.assertIn("demo://meetings/m7", [resource.get("uri") for resource in await demo.list_resources()])
        self.assertIn("24 March", await demo.read_resource("demo://meetings/m7"))
        self.assertEqual((await self.acme.read_resource("test://private/logo"))[0]["blob"], "UE5H")
        self.assertIn("contents", await self.acme.read_resource("test://docs/guide", raw=True))
        self.assertEqual([prompt["name"] for prompt in await demo.list_prompts()], ["summarize"])
        self.assertEqual((await demo.get_prompt("summarize", {"id": "m7"}))["messages"][0]["role"], "user")
        [best] = await self.client.search("delete issues", limit=1)
        self.assertEqual((best["integration"], best["tool"]), ("acme", "delete_issue"))
        statuses = {found["name"]: found["status"] for found in await self.client.integrations()}
        self.assertEqual((statuses["acme"], statuses["linear"]), ("ready", "needs_credentials"))

    async def test_a_script(self) -> None:
        printed: list[str] = []
        source = 'console.log("hi"); return [(await demo.get({id: args.id})).title]'
        self.assertEqual(await self.client.run_script(source, {"id": "m7"}, console=printed.append), ["Launch review"])
        self.assertEqual(printed, ["hi"])
        with self.assertLogs("mcprt") as log, self.assertRaisesRegex(mcprt.McpToolError, "oops"):
            await self.client.run_script('console.log("before"); throw new Error("oops")')
        self.assertIn("script: before", log.output[0])


class Errors(Case):
    async def test_a_failed_tool(self) -> None:
        result = {"content": [text("no \x1b[31msuch issue")], "isError": True}
        with self.assertRaises(mcprt.McpToolError) as caught:
            await self.reply(**result)
        for error in (caught.exception, pickle.loads(pickle.dumps(caught.exception))):
            self.assertEqual((error.kind, error.may_have_run, error.result), ("tool_error", True, result))
            self.assertEqual(str(error), "acme: no \\u001b[31msuch issue")

    async def test_advice_on_a_whole_result_is_in_pythons_terms(self) -> None:
        with self.assertRaisesRegex(mcprt.McpToolError, r"image; for the whole result, see the error's result\)"):
            await self.reply(content=[text("no"), IMAGE], isError=True)

    async def test_each_has_a_kind_and_a_hint(self) -> None:
        self.add_server("narrow", settings='exclude = ["delete_*"]')
        for call, kind, pattern in [
            (self.acme.ecco(), "not_found", 'did you mean "echo"'),
            (self.acme.echo(id="one"), "invalid_arguments", "hint: "),
            (self.client.integration("acne").echo(), "not_found", 'did you mean "acme"'),
            (self.client.integration("linear").list_issues(), "not_enabled", "mcprt login linear"),
            (self.client.integration("narrow").delete_issue(id="1"), "denied", "delete_issue"),
            (self.client.search("a", limit="all"), "usage", '"limit" cannot be a JSON string'),  # type: ignore[arg-type]
        ]:
            with self.assertRaisesRegex(mcprt.McpError, pattern) as caught:
                await call
            self.assertEqual((caught.exception.kind, caught.exception.may_have_run), (kind, False))
            wanted = {"not_enabled": mcprt.NotEnabled, "denied": mcprt.Denied}.get(kind, mcprt.McpError)
            self.assertIs(type(caught.exception), wanted)
        self.assertEqual(self.seen("tools/call"), 0)

    async def test_a_lost_answer_is_not_sent_again(self) -> None:
        with self.assertRaises(mcprt.McpError) as caught:
            await self.acme.crash()
        self.assertEqual((caught.exception.kind, caught.exception.may_have_run), ("outcome_unknown", True))
        self.assertEqual(self.seen("tools/call crash"), 1)
