// One session with an MCP server, through the official client: with a process of its own in a folder of its own, or over HTTP.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import type { Client, StreamableHTTPClientTransport, Transport } from '@modelcontextprotocol/client';
import mapValues from 'lodash/mapValues.js';
import once from 'lodash/once.js';
import { messageOf, RecipeError, type Tool, type ToolCall } from 'recipe-rl';
import { basicLogin, networkReason, ownVersion, withDeadline } from 'recipe-rl/experimental';
import { resultText } from 'recipe-rl/plugins/env/shared/tool-results.js';
import { relayOutput } from 'recipe-rl/plugins/shared/child-process.js';
import { killMarked, MARK } from 'recipe-rl/plugins/shared/marked-processes.js';
import { apiKeyFrom } from 'recipe-rl/plugins/shared/option-checks.js';
import type { McpOptions } from 'recipe-rl/schemas';
import { Workspace, type Files } from './workspace.js';

const SCRIPT = /\.([cm]?[jt]s|py|rb|sh|jar)$/;
const TAIL_CHARACTERS = 2000;
const FAREWELL_MS = 2000;

/** The server runs elsewhere, so the program and its script are found from here. Any other path means the episode's own copy. */
function located(command: readonly string[]): string[] {
  return command.map((word, index) => ((index === 0 ? /[\\/]/ : SCRIPT).test(word) && existsSync(word) ? resolve(word) : word));
}

export class Connection {
  workspace: Workspace | undefined;
  private client: Client | undefined;
  private stopProgram: (() => Promise<void>) | undefined;
  private http: StreamableHTTPClientTransport | undefined;
  private opening: Promise<void> | undefined;
  private closing: Promise<void> | undefined;
  private readonly closed = new AbortController();
  /** A server behind `npx` or a script is not the process that the client stops. */
  private readonly mark = `${randomUUID()}/`;
  private tail = '';

  constructor(
    private readonly options: McpOptions,
    private readonly seconds: number,
  ) {}

  open(files: Files): Promise<void> {
    const finding = this.options.command ? 'did not start' : 'cannot be reached';
    return (this.opening = this.connect(files).catch((error: unknown) => this.fail(finding, error)));
  }

  async tools(): Promise<(Tool & { readonly isReadOnly: boolean })[]> {
    const { tools } = await this.client!.listTools(undefined, this.limits).catch((error: unknown) => this.fail('listed no tools', error));
    return tools.map(({ name, description = '', inputSchema: { $schema: _, ...parameters }, annotations }) => {
      return { name, description, parameters, isReadOnly: annotations?.readOnlyHint === true };
    });
  }

  /** An error that the server answers with is for the model to read. No answer is a fault of the env. */
  async call({ name, arguments: values }: ToolCall): Promise<string> {
    const { ProtocolError } = await import('@modelcontextprotocol/client');
    const text = await this.client!.callTool({ name, arguments: values as Record<string, unknown> }, this.limits).then(
      resultText,
      (error: unknown) => (error instanceof ProtocolError ? `Error: ${error.message}` : this.fail(`failed in ${name}`, error)),
    );
    const [shown, most] = [this.workspace?.relative(text) ?? text, this.options.max_result_characters];
    return shown.length > most ? `${shown.slice(0, most).replace(/\p{Surrogate}$/u, '')}\n[${shown.length - most} more characters]` : shown;
  }

  close(): Promise<void> {
    return (this.closing ??= this.disconnect());
  }

  private get limits(): { timeout: number; signal: AbortSignal } {
    return { timeout: this.seconds * 1000, signal: AbortSignal.any([this.closed.signal]) };
  }

  private async connect(files: Files): Promise<void> {
    const { Client } = await import('@modelcontextprotocol/client');
    const { command } = this.options;
    const transport = await (command === null ? this.overHttp() : this.overStdio(command, files));
    this.closed.signal.throwIfAborted();
    // Asking a program for its protocol's version would start it twice.
    this.client = new Client({ name: 'recipe-rl', version: ownVersion() }, { versionNegotiation: { mode: command ? 'legacy' : 'auto' } });
    await this.client.connect(transport, this.limits);
  }

  private async overStdio(command: readonly string[], files: Files): Promise<Transport> {
    const { StdioClientTransport } = await import('@modelcontextprotocol/client/stdio');
    const { dir } = (this.workspace = await Workspace.create(this.options.folder, files));
    const filled = (text: string): string => text.replaceAll('{dir}', () => dir);
    const [program, ...args] = located(command).map(filled);
    const PATH = resolve('node_modules/.bin') + delimiter + process.env.PATH;
    const env = { PATH, ...mapValues(this.options.variables, filled), [MARK]: this.mark };
    const transport = new StdioClientTransport({ command: program!, args, env, cwd: dir, stderr: 'pipe' });
    // A client that fails to connect closes its transport and does not wait, and a second call would return while the program runs.
    this.stopProgram = transport.close = once(transport.close.bind(transport));
    relayOutput(transport.stderr as Readable, (text) => (this.tail = (this.tail + text).slice(-TAIL_CHARACTERS)));
    return transport;
  }

  private async overHttp(): Promise<Transport> {
    const { StreamableHTTPClientTransport } = await import('@modelcontextprotocol/client');
    const url = new URL(this.options.url!);
    const [apiKey, login] = [apiKeyFrom('env.api_key_env', this.options.api_key_env), basicLogin(url)];
    const authorization = apiKey ? `Bearer ${apiKey}` : login && `Basic ${login}`;
    url.username = url.password = '';
    return (this.http = new StreamableHTTPClientTransport(url, { requestInit: { headers: authorization ? { authorization } : {} } }));
  }

  private async disconnect(): Promise<void> {
    this.closed.abort(new Error('the session has been closed'));
    await this.opening?.catch(() => {});
    // A server need not let a client end its session.
    if (this.http) await withDeadline(this.http.terminateSession(), FAREWELL_MS, 'it').catch(() => {});
    await this.client?.close();
    await this.stopProgram?.().then(() => killMarked(this.mark));
    await this.workspace?.remove();
  }

  private fail(what: string, error: unknown): never {
    const reasons = [...new Set([messageOf(error), networkReason(error)])].join(': ').slice(0, TAIL_CHARACTERS);
    const output = this.tail.trim() && `; its last output:\n${this.tail.trimEnd().replace(/^/gm, '  ')}`;
    throw new RecipeError(`the MCP server (env.${this.options.command ? 'command' : 'url'}) ${what}: ${reasons}${output}`);
  }
}
