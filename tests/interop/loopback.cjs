// Preloaded into server-everything, which would listen on every interface. This
// makes it take a free port on loopback instead, and write its address to
// descriptor 3 when it is ready.
const fs = require("node:fs");
const net = require("node:net");

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (_port, ready) {
  this.once("listening", () => fs.writeSync(3, `http://127.0.0.1:${this.address().port}/mcp\n`));
  return listen.call(this, 0, "127.0.0.1", ready);
};
