import { existsSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { findBrowser } from '#plugins/shared/browser/find.js';

const DRIVER = 'vk_swiftshader_icd.json';

function browserFolders() {
  try {
    return [dirname(realpathSync(findBrowser()))];
  } catch {
    return [];
  }
}

/** Gives child processes Chromium's software GPU as their only Vulkan device. Returns the reason to skip, where that cannot be. */
export function useSwiftShader() {
  if (process.platform !== 'linux' || process.arch !== 'x64') return 'needs Linux x64, where WebGPU runs on Vulkan';
  const folder = [...browserFolders(), '/usr/lib/chromium', '/usr/lib64/chromium-browser'].find((dir) => existsSync(join(dir, DRIVER)));
  if (!folder) return `needs Chromium's ${DRIVER}`;
  process.env.VK_ICD_FILENAMES = join(folder, DRIVER);
  // For its libvulkan.so.1.
  process.env.LD_LIBRARY_PATH = [process.env.LD_LIBRARY_PATH, folder].filter(Boolean).join(':');
  return false;
}
