"""Writes golden/ui-tars.json: replies in the forms that the ui-tars package reads, with the points and the text that it finds in each."""

import json
from pathlib import Path

from ui_tars.action_parser import parse_action_to_structure_output

POINTS = [
    "<point>483 273</point>",
    "<point>483   273</point>",
    "(483,273)",
    "483, 273",
    " (483.5, 273.)",
    "(4.83e2,+273)",
    "(400,200,566,346)",
    "((400,200),(566,346))",
]
CALLS = [
    *(f"click({key}='{point}')" for key in ("point", "start_point", "start_box") for point in POINTS),
    *(f"{name}(point='<point>10 20</point>')" for name in ("left_single", "left_double", "right_single", "hover")),
    "drag(start_point='<point>10 20</point>', end_point='<point>30 40</point>')",
    "select(end_point='(30,40)', start_box='<point>10 20</point>')",
    "scroll(point='<point>10 20</point>', direction='down')",
    "click(point='<point>10 20</point>')[EOS]",
    "click(point='<point>10 20</point>'",
    "click(start_box='', point='(10,20)')",
    'computer.click(point="(10,20)")',
    "click(point=r'(10,20)')",
    "type(content='it's \"so\"\\n')",
    "type(content='no bracket'",
    'finished(content="""a "b" c""")',
    "finished(content=r'C:\\new')",
]
REPLIES = [f"Thought: Here.\nAction: {call}" for call in CALLS]
REPLIES += [f"{opening}Action: {CALLS[0]}" for opening in ("", "Reflection: No.\nAction_Summary: Again.\n", "Action_Summary: Again. ")]


def centre(box):
    x1, y1, x2, y2 = json.loads(box)
    return [(x1 + x2) / 2, (y1 + y2) / 2]


def case(reply):
    [action] = parse_action_to_structure_output(reply, 1000, 1080, 1920, max_pixels=2116800, min_pixels=3136)
    inputs = action["action_inputs"]
    points = {name: centre(inputs[key]) for name, key in (("from", "start_box"), ("to", "end_box")) if key in inputs}
    return {"reply": reply, **points, **{key: inputs[key] for key in ("content",) if key in inputs}}


(Path(__file__).parent / "golden" / "ui-tars.json").write_text(json.dumps([case(reply) for reply in REPLIES]) + "\n")
