"""The report's style sheet."""

from edge_vla_eval.bench.report.markup import Markup

STYLE = Markup("""
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2230; --muted: #5d6779;
  --rule: #e0e4ea; --bad: #b42318; }
@media (prefers-color-scheme: dark) { :root { --page: #11151c; --card: #1a202a; --ink: #e7ebf2;
  --muted: #9aa5b6; --rule: #2f3846; --bad: #ff8a7a; } }
* { box-sizing: border-box; }
body { margin: 0 auto; padding: 32px 20px 64px; max-width: 1080px; background: var(--page);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { margin: 0; font-size: 30px; letter-spacing: -0.02em; }
h2 { margin: 40px 0 4px; font-size: 22px; }
h3 { margin: 0 0 8px; font-size: 17px; }
p { margin: 6px 0; }
section, .tile { background: var(--card); border: 1px solid var(--rule); border-radius: 10px;
  padding: 20px 22px; }
section { margin-top: 16px; }
.tiles { display: grid; gap: 16px; margin-top: 14px;
  grid-template-columns: repeat(auto-fit, minmax(240px, 1fr)); }
.tile { border-top: 4px solid var(--c); }
.tile b { display: block; font-size: 40px; line-height: 1.2; letter-spacing: -0.02em; }
.muted, small, figcaption { color: var(--muted); fill: var(--muted); font-size: 13px; }
.bad { color: var(--bad); font-weight: 600; }
.wide { overflow-x: auto; margin: 10px 0; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 7px 10px; border-bottom: 1px solid var(--rule); text-align: right; }
td { white-space: nowrap; }
th:first-child, .prose th, .prose td { text-align: left; white-space: normal; }
thead th { color: var(--muted); font-size: 13px; vertical-align: bottom; }
tbody th { font-weight: 500; }
td small { display: block; font-size: 12px; }
svg { display: block; width: 100%; height: auto; font-size: 13px; fill: var(--ink); }
rect { fill: var(--c); }
.value { font-weight: 600; font-size: 12px; }
.grid { stroke: var(--rule); }
.whisker { stroke: var(--ink); stroke-width: 1.2; }
.floor { stroke: var(--ink); stroke-width: 2.5; }
.legend span { display: inline-block; margin-right: 18px; font-size: 13px; }
.legend i { display: inline-block; width: 11px; height: 11px; margin-right: 6px;
  border-radius: 3px; background: var(--c); }
.c0 { --c: #2f7ed8; } .c1 { --c: #ee9b2e; } .c2 { --c: #1fa880; } .c3 { --c: #c76fae; }
.c4 { --c: #7fc4ee; } .c5 { --c: #d9603b; } .c6 { --c: #8a7be0; } .c7 { --c: #a3acba; }
details { border-top: 1px solid var(--rule); padding: 9px 0; }
summary { cursor: pointer; }
summary small { margin-left: 8px; }
.badge { margin-left: 8px; padding: 1px 8px; border: 1px solid; border-radius: 10px;
  color: var(--bad); font-size: 12px; white-space: nowrap; }
ul { margin: 6px 0; }
.pictures { display: grid; gap: 12px;
  grid-template-columns: repeat(auto-fill, minmax(min(100%, 380px), 1fr)); }
figure { margin: 0; }
img { display: block; width: 100%; border-radius: 6px; }
code { font-size: 12px; overflow-wrap: anywhere; }
""")
