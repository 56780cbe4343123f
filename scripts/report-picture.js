// Takes the README's picture of a run's report, with an episode that training gained, if there is one.
//   node scripts/report-picture.js runs/da-grpo docs/images/report.png
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import sharp from 'sharp';
import { launchBrowser } from '#plugins/shared/browser/launch.js';

const [dir, file] = process.argv.slice(2);
if (!file || !existsSync(resolve(dir, 'report.html'))) {
  console.error('usage: node scripts/report-picture.js <run dir with a report.html> <picture.png>');
  process.exit(2);
}
const { browser, close } = await launchBrowser();
try {
  const page = await browser.newPage();
  await page.setViewport({ width: 1240, height: 900 });
  await page.goto(pathToFileURL(resolve(dir, 'report.html')).href);
  if (await page.$('#filter option[value=gained]')) await page.select('#filter', 'gained');
  const last = (await page.$('#curves figure')) ?? (await page.$('#result'));
  const { y, height } = await last.boundingBox();
  const picture = await page.screenshot({ clip: { x: 0, y: 0, width: 1240, height: Math.ceil(y + height) + 10 } });
  await sharp(picture).png({ palette: true }).toFile(file);
} finally {
  await close();
}
