export const STYLE = `
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2129; --soft: #5f6b78; --rule: #e1e5ea; --well: #f0f2f5;
  --good: #087f5b; --bad: #c2410c; --accent: #0072b2; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12161b; --card: #1b2129; --ink: #e6eaef; --soft: #9aa6b2; --rule: #303945; --well: #242c36;
    --good: #4cd0a0; --bad: #ff9566; --accent: #56b4e9; }
}
* { box-sizing: border-box; }
body { margin: 0 auto; max-width: 1240px; padding: 24px; background: var(--page); color: var(--ink);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { margin: 0; font-size: 26px; overflow-wrap: anywhere; }
h2 { margin: 0 0 10px; font-size: 18px; }
h3 { margin: 0; font-size: 15px; }
p, figure { margin: 0; }
section { margin-top: 16px; padding: 18px 20px; background: var(--card); border: 1px solid var(--rule); border-radius: 10px; }
section > p { margin: 8px 0; }
a { color: var(--accent); text-decoration: none; }
pre, code { font: 13px/1.4 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere; }
pre { margin: 2px 0 8px; padding: 8px 10px; max-height: 320px; overflow: auto; background: var(--well); border-radius: 6px; }
summary { margin-top: 10px; cursor: pointer; font-weight: 600; }
.note { color: var(--soft); font-size: 13px; font-weight: 400; }
.caption, figcaption { font-size: 13px; font-weight: 600; }
.good { color: var(--good); font-weight: 600; }
.bad { color: var(--bad); font-weight: 600; }
.chip { display: inline-block; margin: 2px 4px 2px 0; padding: 1px 9px; background: var(--rule); border-radius: 99px; font-size: 12px; }
.caveat { margin-top: 10px; padding: 8px 12px; background: var(--card); border-left: 4px solid #e69f00; border-radius: 4px; }
section .caveat { background: var(--well); }
.cards { display: grid; grid-template-columns: repeat(auto-fit, minmax(230px, 1fr)); gap: 12px; }
.card { padding: 12px 14px; background: var(--well); border-radius: 8px; }
.card b { font-size: 28px; }
.second { margin-top: 12px; }
.second .card b { font-size: 18px; }
.interval { font-size: 14px; }
small { display: block; color: var(--soft); font-size: 12px; }
.figure { white-space: nowrap; }
progress { width: 120px; vertical-align: middle; }
.stage { margin-top: 16px; padding-top: 12px; border-top: 1px solid var(--rule); }
.scroll { overflow: auto; max-height: 720px; }
table { width: 100%; margin-top: 6px; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th { position: sticky; top: 0; background: var(--card); color: var(--soft); font-size: 13px; font-weight: 500; text-align: left; }
th, td { padding: 5px 14px 5px 0; border-bottom: 1px solid var(--rule); }
.legend { display: flex; flex-wrap: wrap; gap: 2px 16px; font-size: 13px; }
.swatch { display: inline-block; width: 10px; height: 10px; margin-right: 6px; border-radius: 3px; }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(280px, 1fr)); gap: 14px 18px; margin-top: 10px; }
.bar { display: flex; height: 22px; margin: 4px 0; overflow: hidden; border-radius: 5px; }
.bar + .note { margin-bottom: 16px; }
svg { display: block; }
svg text { fill: var(--soft); font-size: 12px; }
.grid { stroke: var(--rule); }
.band { stroke: none; opacity: 0.15; }
.raw, .line, .whisker { fill: none; stroke-width: 2; stroke-linecap: round; stroke-linejoin: round; }
.raw { stroke-width: 1; opacity: 0.3; }
figure circle, figure rect { fill: var(--card); stroke-width: 2; }
.viewer { display: grid; grid-template-columns: 250px minmax(0, 1fr); gap: 18px; }
button, select { padding: 5px 10px; background: var(--well); color: inherit; border: 1px solid var(--rule); border-radius: 6px;
  font: inherit; font-size: 13px; cursor: pointer; }
button[aria-disabled=true] { opacity: 0.4; cursor: default; }
select { width: 100%; }
#filter { margin-top: 6px; }
#scenes { margin-top: 8px; max-height: 500px; overflow: auto; }
#scenes button { display: block; width: 100%; overflow: hidden; background: none; border: 0; text-align: left; text-overflow: ellipsis;
  white-space: nowrap; }
#scenes button.chosen { background: var(--rule); }
#scene header { display: flex; align-items: center; gap: 8px; margin-bottom: 10px; }
#scene header button { flex: none; }
.instruction { flex: 1; max-height: 120px; overflow: auto; font-size: 16px; font-weight: 600; overflow-wrap: anywhere; }
.sides { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 340px), 1fr)); gap: 14px; }
article { min-width: 0; padding: 12px; border: 1px solid var(--rule); border-radius: 8px; }
.turn { display: flex; flex-wrap: wrap; align-items: flex-start; gap: 12px; margin-top: 6px; }
.turn.over { opacity: 0.55; }
.said { flex: 1 1 170px; min-width: 0; }
.said summary, .task summary { margin: 0; font-size: 13px; }
.why { display: grid; grid-template-columns: fit-content(40%) minmax(0, 1fr); gap: 2px 12px; margin: 10px 0 6px; font-size: 13px; }
.why dt { color: var(--soft); }
.why dd { margin: 0; max-height: 140px; overflow: auto; white-space: pre-wrap; overflow-wrap: anywhere; }
.frame { max-width: 100%; cursor: zoom-in; }
.frame.zoomed { flex-basis: 100%; overflow: auto; cursor: zoom-out; }
.frame.zoomed .screen { width: max-content; }
.frame.zoomed img { min-width: 400px; max-width: none; max-height: none; }
.screen { position: relative; width: fit-content; }
.screen img { display: block; min-width: 200px; max-width: 100%; max-height: 480px; outline: 1px solid var(--rule); border-radius: 6px; }
.action { position: absolute; inset: 0; width: 100%; height: 100%; overflow: visible; fill: #ff2d5533; stroke: #ff2d55; stroke-width: 3;
  filter: drop-shadow(0 0 1px #fff); }
@media (max-width: 760px) {
  body { padding: 8px; }
  section { padding: 12px; }
  article { padding: 8px; }
  .viewer { grid-template-columns: minmax(0, 1fr); }
  #scenes { max-height: 160px; }
  #scene header { flex-wrap: wrap; }
  .instruction, .said { flex-basis: 100%; }
  .screen img { min-width: 260px; max-height: 640px; }
  button, select { padding: 8px 10px; }
  td { overflow-wrap: anywhere; }
  .each-task td + td { white-space: nowrap; }
  .stacks, .stacks tbody, .stacks tr, .stacks td, .stacks thead, .stacks th { display: block; }
  .stacks th + th { display: none; }
  .stacks tr { padding: 6px 0; border-bottom: 1px solid var(--rule); }
  .stacks td, .stacks th { padding: 1px 0; border: 0; }
  .stacks td:first-child { font-weight: 600; }
  .stacks td + td { display: grid; grid-template-columns: 35% minmax(0, 1fr); gap: 8px; }
  .stacks td + td::before { content: attr(data-heading); color: var(--soft); font-size: 13px; }
  .figure { white-space: normal; }
  .intervals { max-width: 100%; }
}
`;
