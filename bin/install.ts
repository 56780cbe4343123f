import { Display, printable } from '../core/base/display.js';
import { InputError, messageOf, RecipeError } from '../core/base/errors.js';
import { probe } from '../core/tensor/backend/devices.js';
import { canHaveCuda, cudaFolder, installCuda, missingLibraries } from '../core/tensor/backend/libraries.js';

export default async function install(_what: string[], { indexUrl }: { readonly indexUrl?: string }): Promise<void> {
  if (!canHaveCuda()) throw new InputError('CUDA needs Linux x64\n  here, backend.device=webgpu needs no download');
  const display = new Display(process.stderr);
  await installCuda(indexUrl ?? null, (received, total) => display.download({ file: 'the CUDA provider', received, total })).catch(
    (error: unknown) => {
      throw new RecipeError(`cannot get the CUDA provider: ${messageOf(error)}\n  --index-url names another Python package index`);
    },
  );
  const fault = (await missingLibraries()) ?? (await probe({ device: 'cuda', threads: 1 })).fault;
  console.log(printable(`The CUDA provider is in ${cudaFolder()}\n${fault ? `CUDA does not work here yet: ${fault}` : 'CUDA works.'}`));
}
