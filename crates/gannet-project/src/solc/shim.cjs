#!/usr/bin/env node
// Makes the npm build of solc, which lies beside this file, answer `--version` and `--standard-json`.
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const v8 = require("node:v8");

/**
 * The Emscripten module. Which functions it has depends on the version.
 * @typedef {object} Soljson
 * @property {(name: string, returns: string, types: string[]) => (...values: number[]) => string} cwrap
 * @property {(text: string, address: number, size: number) => void} stringToUTF8
 * @property {(size: number) => number} _malloc
 * @property {(size: number) => number} [_solidity_alloc]
 * @property {unknown} [_solidity_compile]
 */

const input = process.argv.includes("--version") ? null : fs.readFileSync(0, "utf8");
// For a small input, optimising the compiler's own code costs more than it saves.
if (input === null || input.length < 200_000) v8.setFlagsFromString("--liftoff-only");

/** @type {Soljson} */
const solc = require(path.join(__dirname, "soljson.cjs"));
// Old builds rethrow errors from a handler, which makes Node print megabytes of their source.
process.removeAllListeners("uncaughtException");

/** @returns {string} */
function version() {
  const name = solc._solidity_compile ? "solidity_version" : "version";
  return `solc, the solidity compiler commandline interface\nVersion: ${solc.cwrap(name, "string", [])()}`;
}

/**
 * Copies the input to the heap. The package's own wrapper puts it on the stack, which large input overflows.
 * @param {string} json
 * @returns {string}
 */
function compile(json) {
  const size = Buffer.byteLength(json) + 1;
  const address = (solc._solidity_alloc ?? solc._malloc)(size);
  solc.stringToUTF8(json, address, size);
  const name = solc._solidity_compile ? "solidity_compile" : "compileStandard";
  return solc.cwrap(name, "string", ["number", "number", "number"])(address, 0, 0);
}

try {
  process.stdout.write(`${input === null ? version() : compile(input)}\n`, () => process.exit(0));
} catch (error) {
  console.error(String(error));
  process.exit(1);
}
