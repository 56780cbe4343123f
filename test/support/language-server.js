import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { extname, join } from 'node:path';
import { pathToFileURL } from 'node:url';

const SERVER = createRequire(import.meta.url).resolve('yaml-language-server/bin/yaml-language-server');
const OFFLINE = { schemaStore: { enable: false }, kubernetesCRDStore: { enable: false, url: '' } };

/** Marks the cursor in a document. */
const CURSOR = '‸';

/** The real yaml-language-server over stdio, as an editor that has opened `folder` drives it. */
class Editor {
  #messages = new EventEmitter();
  #unread = Buffer.alloc(0);
  #count = 0;

  constructor(folder, schemas) {
    this.folder = folder;
    this.settings = { yaml: { ...OFFLINE, schemas, validate: true, hover: true, completion: true, hoverSchemaSource: false } };
    this.child = spawn(process.execPath, [SERVER, '--stdio'], { stdio: ['pipe', 'pipe', 'inherit'] });
    this.child.stdout.on('data', (bytes) => this.#read(bytes));
    this.#messages.setMaxListeners(0);
  }

  #send(message) {
    const body = JSON.stringify({ jsonrpc: '2.0', ...message });
    this.child.stdin.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
  }

  #read(bytes) {
    this.#unread = Buffer.concat([this.#unread, bytes]);
    for (;;) {
      const start = this.#unread.indexOf('\r\n\r\n') + 4;
      if (start < 4) return;
      const end = start + Number(/Content-Length: (\d+)/.exec(this.#unread.subarray(0, start))[1]);
      if (this.#unread.length < end) return;
      const message = JSON.parse(this.#unread.subarray(start, end));
      this.#unread = this.#unread.subarray(end);
      this.#receive(message);
    }
  }

  #receive({ id, method, params, ...response }) {
    if (method === undefined) this.#messages.emit(`response ${id}`, response);
    else if (method === 'textDocument/publishDiagnostics') this.#messages.emit(params.uri, params.diagnostics);
    else if (id !== undefined) this.#send({ id, result: params?.items?.map(({ section }) => this.settings[section] ?? {}) ?? null });
  }

  async #request(method, params) {
    const id = ++this.#count;
    this.#send({ id, method, params });
    const [{ result, error }] = await once(this.#messages, `response ${id}`);
    if (error) throw new Error(`${method}: ${error.message}`);
    return result;
  }

  /** The server never reads the file itself, so a new name beside `path` gives a fresh document with the same schema. */
  #open(text, path) {
    const uri = pathToFileURL(join(this.folder, `${path}.${++this.#count}${extname(path)}`)).href;
    this.#send({ method: 'textDocument/didOpen', params: { textDocument: { uri, languageId: 'yaml', version: 1, text } } });
    return uri;
  }

  #at(marked, path) {
    const lines = marked.slice(0, marked.indexOf(CURSOR)).split('\n');
    const uri = this.#open(marked.replace(CURSOR, ''), path);
    return { textDocument: { uri }, position: { line: lines.length - 1, character: lines.at(-1).length } };
  }

  async start() {
    const uri = pathToFileURL(this.folder).href;
    const capabilities = { workspace: { configuration: true, workspaceFolders: true } };
    await this.#request('initialize', { processId: process.pid, rootUri: uri, workspaceFolders: [{ uri, name: 'test' }], capabilities });
    this.#send({ method: 'initialized', params: {} });
    // The server answers this only once it has taken its settings.
    await this.#request('textDocument/codeLens', { textDocument: { uri: `${uri}/none.yaml` } });
  }

  /** Each as `line:column message`. */
  async diagnostics(text, path = 'recipes/test.yaml') {
    const [found] = await once(this.#messages, this.#open(text, path));
    return found.map(({ range: { start }, message }) => `${start.line + 1}:${start.character + 1} ${message}`);
  }

  async completions(marked, path = 'recipes/test.yaml') {
    const { items } = await this.#request('textDocument/completion', this.#at(marked, path));
    return items.map(({ label }) => label).sort();
  }

  async hover(marked, path = 'recipes/test.yaml') {
    return (await this.#request('textDocument/hover', this.#at(marked, path)))?.contents.value;
  }
}

/** With `vscode`, the editor reads the folder's .vscode/settings.json; without, only a file's own comment names a schema. */
export async function openEditor(t, folder, { vscode = true } = {}) {
  const settings = vscode ? JSON.parse(readFileSync(join(folder, '.vscode', 'settings.json'), 'utf8')) : {};
  const editor = new Editor(folder, settings['yaml.schemas'] ?? {});
  t.teardown(() => editor.child.kill());
  await editor.start();
  return editor;
}
