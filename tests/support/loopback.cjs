// Loaded through NODE_OPTIONS. The Node servers under test listen on every interface, and have no option against it.
// Passing a host to listen() would make it asynchronous, which they do not expect, so the step below it is wrapped.
const { Server } = require("node:net");

const bind = Server.prototype._listen2;
Server.prototype._listen2 = function (address, port, family, ...rest) {
  const tcp = family !== -1;
  return bind.call(this, tcp ? "127.0.0.1" : address, port, tcp ? 4 : family, ...rest);
};
