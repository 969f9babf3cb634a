// A loopback proxy between a browser and a gateway, which delays, holds, loses or repeats what it is told to.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** @typedef {{ status: number, headers: import("node:http").IncomingHttpHeaders, body: Buffer }} Answer */
/** Gives the answer to a request, or `null` to cut the connection. @typedef {(forward: () => Promise<Answer>) => Promise<Answer | null>} Fault */

/** @param {number} ms @returns {Fault} */
export const delayed = (ms) => (forward) => sleep(ms).then(forward);

/** The request never reaches the gateway. @type {Fault} */
export const lostRequest = async () => null;

/** The gateway does what it is asked, and the connection is cut. @type {Fault} */
export const lostAnswer = (forward) => forward().then(() => null);

/** The gateway does what it is asked, and the browser waits in vain. @type {Fault} */
export const unanswered = (forward) => forward().then(() => new Promise(() => {}));

/** Requests wait for `release`. */
export function held() {
  let release = () => {};
  const released = new Promise((resolve) => (release = () => resolve(null)));
  return { fault: /** @type {Fault} */ ((forward) => released.then(forward)), release };
}

/** Every request gets the first one's answer. */
export function frozen() {
  /** @type {Promise<Answer> | undefined} */
  let first;
  const state = {
    requests: 0,
    /** @type {Fault} */
    fault: (forward) => {
      state.requests++;
      return (first ??= forward());
    },
  };
  return state;
}

/** @param {string} target The gateway's URL. @param {string} prefix A path that the page is put under, such as "/fogline". */
export async function startProxy(target, prefix = "") {
  const proxy = {
    url: "",
    /** The labels that the browser has sent. @type {Label[]} */
    labels: [],
    /** How many requests for the status have come, of which the page makes one in each round. */
    rounds: 0,
    /** By a pattern for a request's method and path. @type {Map<RegExp, Fault>} */
    faults: new Map(),
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
  /** @param {import("node:http").IncomingMessage} incoming */
  async function answerTo(incoming) {
    const [{ method, headers, url = "" }, body] = [incoming, await buffer(incoming)];
    if (!url.startsWith(`${prefix}/`)) return null;
    const path = url.slice(prefix.length);
    if (method === "POST" && path.startsWith("/api/labels/")) proxy.labels.push(JSON.parse(body.toString()));
    if (path === "/api/status") proxy.rounds++;
    const forward = async () => {
      const [answer] = await once(request(target, { method, headers, path, agent: false }).end(body), "response");
      return { status: answer.statusCode, headers: answer.headers, body: await buffer(answer) };
    };
    const fault = [...proxy.faults].find(([pattern]) => pattern.test(`${method} ${path}`))?.[1];
    return fault ? fault(forward) : forward();
  }
  const server = createServer(async (incoming, response) => {
    const answer = await answerTo(incoming).catch(() => null);
    if (answer) response.writeHead(answer.status, answer.headers).end(answer.body);
    else response.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  proxy.url = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}${prefix}/`;
  return proxy;
}
