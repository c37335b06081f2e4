// A small API on Express, whose own code writes the links, parses the forms and serves the files.
// It writes its address to standard output when it is ready.
const express = require("express");

const api = express.Router();
const items = ["a", "b", "c", "d", "e"];
api.get("/items", (req, res) => {
  const from = Number(req.query.from ?? 0);
  if (from + 2 < items.length) res.links({ next: `${req.protocol}://${req.host}${req.baseUrl}/items?from=${from + 2}` });
  res.json(items.slice(from, from + 2));
});
api.post("/form", express.urlencoded({ extended: true }), (req, res) => res.status(201).json(req.body));
api.put("/bytes", express.raw(), (req, res) => res.send(req.body.reverse()));
api.get("/moved", (_req, res) => res.redirect("items"));

const server = express().use("/v2", api).listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/v2`));
