// The suite's mock servers listen on every interface. It reads their port at once, which a host given to `listen` delays.
const { prototype } = require("node:net").Server;
const listen = prototype._listen2;
prototype._listen2 = function (address, port, family, ...rest) {
  return listen.call(this, address ?? "127.0.0.1", port, address ? family : 4, ...rest);
};
