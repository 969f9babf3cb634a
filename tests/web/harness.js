// Real programs on loopback, and their files.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, openSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** Only a fault takes this long, however busy the machine. */
export const PATIENCE_MS = 60000;
const PROGRAMS = resolve(process.env.FOGLINE_PROGRAMS ?? join(process.env.CARGO_TARGET_DIR ?? "target", "debug"));
export const [GATEWAY, AGENT] = ["fogline-gateway", "fogline-agent"].map((name) => join(PROGRAMS, name));

export const scratch = mkdtempSync(join(tmpdir(), "fogline-web-"));
/** @type {import("node:child_process").ChildProcess[]} */
const children = [];
process.on("exit", () => {
  children.forEach((child) => child.kill("SIGKILL"));
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/** Writes a file in the scratch folder, and returns its path. @param {string} name @param {string | Buffer} contents */
export function write(name, contents) {
  const path = join(scratch, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, contents);
  return path;
}

export const newFolder = () => mkdtempSync(join(scratch, "state-"));

/**
 * Starts a program, which ends with this one at the latest.
 * @param {{ stateHome?: string, output?: string }} options Its `XDG_STATE_HOME`, and a file for all that it prints.
 * @param {string} program @param {string[]} flags
 */
export function startWith({ stateHome = newFolder(), output }, program, ...flags) {
  const sink = output ? openSync(output, "w") : "ignore";
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin`, XDG_STATE_HOME: stateHome };
  const child = spawn(program, flags, { stdio: ["ignore", sink, sink], env });
  children.push(child);
  child.unref();
  return child;
}

/** @param {string} program @param {string[]} flags */
export const start = (program, ...flags) => startWith({}, program, ...flags);

/** Asks a program to end, and waits until it has. @param {import("node:child_process").ChildProcess} child */
export async function stop(child) {
  child.ref();
  if (child.kill()) await once(child, "exit");
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return port;
}

/** Polls until there is a value. @template T @param {string} what @param {() => Promise<T>} poll */
export async function waitFor(what, poll, patienceMs = PATIENCE_MS) {
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await sleep(100)) {
    const value = await poll().catch(() => null);
    if (value) return value;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** The same numbers from 0 to 1 in every run. */
export function seededRandom(seed = 1) {
  return () => (seed = (seed * 48271) % 2147483647) / 2147483647;
}
