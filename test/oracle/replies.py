"""The ids of prompts and taught replies, from transformers, for generated chats with tools, reasoning and images.

With no argument it writes golden/replies.json, for the templates below. With a folder it writes a model there for each of the
published templates that the installed TRL ships, with a small tokenizer.
"""

import base64
import io
import json
import random
import sys
from importlib.resources import files
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoTokenizer, Idefics3ImageProcessor, Idefics3Processor
from transformers import Qwen2VLImageProcessor, Qwen3VLProcessor, Qwen3VLVideoProcessor
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

from chat import GOLDEN, picture, write

WORDS = ["ok", "Eight.", "    y = x + 1\n    return y\n", " padded ", "a\n\nb", "打开 café 👩‍👩‍👧"]
WORDS += ['say "no" \\n', "7", "True", '{"a": 1}', "x < y; z"]
STRINGS = WORDS + ["", "a call ends with </tool_call> here", "<tool_call>", "</think>", "</parameter> or </function>", "None"]
THOUGHTS = ["Four pairs.", "First,\n\nthen.", 'Maybe <tool_call>\n{"name": "look", "arguments": {}}\n</tool_call>, or not.']
VALUES = {
    "string": STRINGS,
    "integer": [0, -3, 42, 9007199254740993],
    "number": [1.0, 0.5, 0.00001, -2.5e-7, 1e21, 3],
    "boolean": [True, False],
    "array": [[], [1, 2.0, "é"], [{"k": None}, True]],
    "object": [{}, {"2": "b", "1": "a"}, {"deep": {"tol": 1e-9, "on": False}}],
}

HEAD = "{% if tools %}<|im_start|>system\n{% for t in tools %}{{ t | tojson(indent=INDENT) }}\n{% endfor %}<|im_end|>\n{% endif %}"
TURNS = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\nBODY<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\nOPEN{% endif %}"
)
# Reasons in the last turn alone, and takes the reasoning from its field or from the content.
THOUGHT = (
    "{% set parts = m.content.split('</think>') %}{% if m.role == 'assistant' and loop.last %}<think>\n"
    "{{ (m.reasoning_content or (parts[0].split('<think>')[-1] if parts | length > 1 else '')) | trim }}\n</think>\n\n{% endif %}"
    "{{ parts[-1] | trim }}"
)
EACH_CALL = "{% for c in m.tool_calls or [] %}CALL{% endfor %}"
HERMES = "<tool_call>\n{{ {'name': c.function.name, 'arguments': c.function.arguments} | tojson }}\n</tool_call>"
XML = (
    "<tool_call>\n<function={{ c.function.name }}>\n{% for key, value in c.function.arguments | items %}<parameter={{ key }}>\n"
    "{{ value | tojson if value is mapping or (value is sequence and value is not string) else value }}\n</parameter>\n"
    "{% endfor %}</function>\n</tool_call>"
)
BARE = "{{ '; ' if not loop.first }}{{ {'name': c.function.name, 'parameters': c.function.arguments} | tojson }}"


def own(body, call, opening="", indent="none"):
    return HEAD.replace("INDENT", indent) + TURNS.replace("BODY", body + EACH_CALL.replace("CALL", call)).replace("OPEN", opening)


OWN = {
    "hermes": own(THOUGHT, HERMES),
    "xml": own(THOUGHT, XML, opening="<think>\n"),
    "bare": own("{{ m.content if not m.tool_calls }}", BARE, indent="2"),
}

QWEN = ["<|im_end|>", "<|im_start|>", "<|endoftext|>", "<|box_start|>", "<|box_end|>"]
QWEN += ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
LLAMA = ["<|eot_id|>", "<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eom_id|>", "<|python_tag|>"]
TILES = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
SMOL = ["<end_of_utterance>", "<|im_start|>", "<image>", "<fake_token_around_image>", "<global-img>", *TILES]
# TRL's name, the special tokens (the end, then the start), the template's variables, and what the chats may have.
PUBLISHED = [
    ("smolvlm", SMOL, {}, dict(images=True, calls=0, parts=True)),
    ("qwen2_5", QWEN, {}, {}),
    ("qwen2_5_vl", QWEN, {}, dict(images=True, calls=0)),
    ("qwen3", QWEN, {}, {}),
    ("qwen3", QWEN, {"enable_thinking": False}, dict(reasons=False)),
    ("qwen3_vl", QWEN, {}, dict(images=True)),
    ("qwen3_5_think", QWEN, {}, dict(images=True)),
    ("qwen3_5_nothink", QWEN, {}, dict(images=True, reasons=False)),
    ("qwen3_5_nothink", QWEN, {"enable_thinking": True}, dict(images=True)),
    ("llama3_1", LLAMA, {}, dict(calls=1)),
]


def tool_of(rng, name):
    kinds = rng.sample(list(VALUES), rng.randint(0, 4))
    properties = {f"{kind}_value": {"type": kind} for kind in kinds}
    if "number" in kinds:
        properties["number_value"] |= {"minimum": 0.0, "multipleOf": 0.00001, "default": rng.choice([None, 1.0])}
    function = {"name": name, "description": rng.choice(WORDS), "parameters": {"type": "object", "properties": properties}, "strict": True}
    kept = {key: value for key, value in function.items() if key in ("name", "parameters") or rng.random() < 0.6}
    return {"type": "function", "function": kept}


def call_of(rng, tools):
    tool = rng.choice(tools)["function"]
    arguments = {key: rng.choice(VALUES[schema["type"]]) for key, schema in tool["parameters"]["properties"].items()}
    return {"type": "function", "function": {"name": tool["name"], "arguments": arguments}}


def chat_of(rng, images=False, calls=2, reasons=True, parts=False):
    """A row of demonstrations, and its pictures. `calls` is the most in one reply."""
    tools = [tool_of(rng, name) for name in ["look", "set_level"][: rng.randint(0, 2)]] if calls else []
    messages = [{"role": "system", "content": rng.choice(WORDS)}] if rng.random() < 0.4 else []
    pictures = []

    def reply(**fields):
        content = rng.choice(WORDS + ["<|box_start|>(3,4)<|box_end|>"] + [""] * 9 * bool(fields))
        message = {"role": "assistant", "content": content, **fields}
        form = rng.choice(["none", "field", "inline"]) if reasons else "none"
        thought = rng.choice(THOUGHTS)
        if form == "field":
            message["reasoning_content"] = thought
        if form == "inline":
            message["content"] = f"<think>\n{thought}\n</think>\n\n{message['content']}"
        messages.append(message)

    for _ in range(rng.randint(1, 2)):
        content = rng.choice(WORDS)
        if images and rng.random() < 0.5:
            pictures.append(picture(rng.randint(20, 90), rng.randint(20, 90)))
            content = rng.sample([{"type": "image"}, {"type": "text", "text": content}], 2)
        messages.append({"role": "user", "content": content})
        for _ in range(rng.randint(0, 2) if tools else 0):
            made = [call_of(rng, tools) for _ in range(rng.randint(1, calls))]
            reply(tool_calls=made)
            messages.extend({"role": "tool", "content": rng.choice(WORDS)} for _ in made)
        reply()
    for message in messages:
        if parts and isinstance(message["content"], str):
            message["content"] = [{"type": "text", "text": message["content"]}]
    return {"messages": messages, **({"tools": tools} if tools else {})}, pictures


def data_url(image):
    file = io.BytesIO()
    image.save(file, "PNG")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def cases_of(tokenizer, processor, chats, kwargs):
    """Each chat's line in a file, and for each of its replies the ids of the prompt, of a prefilled prompt and of the reply."""
    for row, pictures in chats:
        def render(messages, **options):
            return tokenizer.apply_chat_template(messages, tools=row.get("tools"), tokenize=False, **options, **kwargs)

        replies = []
        for index, message in enumerate(row["messages"]):
            if message["role"] != "assistant":
                continue
            before = row["messages"][:index]
            shown = pictures[: sum({"type": "image"} in each["content"] for each in before if isinstance(each["content"], list))]

            def ids(text):
                if shown:
                    return [int(token) for token in processor(text=[text], images=[shown], add_special_tokens=False)["input_ids"][0]]
                return tokenizer.encode(text, add_special_tokens=False)

            prompt, whole = render(before, add_generation_prompt=True), render([*before, message])
            assert whole.startswith(prompt), (prompt, whole)
            whole = whole[: whole.index(tokenizer.eos_token, len(prompt)) + len(tokenizer.eos_token)]
            prompt_ids, whole_ids = ids(prompt), ids(whole)
            # Where one token would span the prompt's end, as "\n\n" does after "<think>\n", a model must go on from the prompt's ids.
            joins = whole_ids[: len(prompt_ids)] != prompt_ids
            reply_ids = tokenizer.encode(whole[len(prompt) :], add_special_tokens=False) if joins else whole_ids[len(prompt_ids) :]
            start = "It is " if isinstance(message["content"], str) else [{"type": "text", "text": "It is "}]
            prefilled = ids(render([*before, {"role": "assistant", "content": start}], continue_final_message=True))
            calls = [call["function"] for call in message.get("tool_calls", [])]
            replies.append({"prompt": prompt_ids, "prefilled": prefilled, "reply": reply_ids, "calls": json.dumps(calls)})
        yield {"line": json.dumps(row | {"images": [data_url(each) for each in pictures]}), "replies": replies}


def published_model(folder, template, special):
    """Gives its tokenizer and its processor."""
    tokenizer = Tokenizer(models.BPE())
    words = pre_tokenizers.Split(Regex(PRETOKENIZE_REGEX), behavior="isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([words, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)])
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=800, initial_alphabet=alphabet, special_tokens=special, show_progress=False)
    tokenizer.train_from_iterator(STRINGS * 9 + [template.replace("\\n", "\n")], trainer)
    if special is QWEN:
        tokenizer.add_tokens([AddedToken(f"<{slash}{tag}>", normalized=False) for tag in ["think", "tool_call"] for slash in ["", "/"]])
    write(folder / "tokenizer.json", json.loads(tokenizer.to_str()))
    names = {"eos_token": special[0], "bos_token": special[1]}
    write(folder / "tokenizer_config.json", {"tokenizer_class": "PreTrainedTokenizerFast", **names})
    write(folder / "config.json", {})
    (folder / "chat_template.jinja").write_text(template)
    loaded = AutoTokenizer.from_pretrained(folder)
    if special is SMOL:
        images = Idefics3ImageProcessor(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
        write(folder / "config.json", {"model_type": "idefics3", "scale_factor": 2, "vision_config": {"patch_size": 8, "image_size": 32}})
        write(folder / "processor_config.json", {"image_seq_len": 4})
        images.save_pretrained(folder)
        return loaded, Idefics3Processor(images, loaded, image_seq_len=4)
    if special is QWEN:
        size = {"shortest_edge": 32 * 32, "longest_edge": 64 * 64}
        write(folder / "preprocessor_config.json", {"patch_size": 8, "merge_size": 2, "size": size})
        return loaded, Qwen3VLProcessor(Qwen2VLImageProcessor.from_pretrained(folder), loaded, Qwen3VLVideoProcessor())
    return loaded, None


def write_published(out):
    suites = []
    for index, (name, special, kwargs, options) in enumerate(PUBLISHED):
        folder = out / f"{index}-{name}"
        tokenizer, processor = published_model(folder, (files("trl") / "chat_templates" / f"{name}.jinja").read_text(), special)
        rng = random.Random(index)
        cases = list(cases_of(tokenizer, processor, [chat_of(rng, **options) for _ in range(60)], kwargs))
        suites.append({"name": name, "dir": str(folder), "kwargs": kwargs, "cases": cases})
    write(out / "suites.json", suites)


def write_golden():
    tokenizer = AutoTokenizer.from_pretrained(GOLDEN / "tools")
    suites = []
    for name, template in OWN.items():
        tokenizer.chat_template = template
        rng = random.Random(name)
        chats = [chat for chat in (chat_of(rng) for _ in range(40)) if 3 < len(chat[0]["messages"]) < 7 and "tools" in chat[0]][:4]
        suites.append({"name": name, "template": template, "cases": list(cases_of(tokenizer, None, chats, {}))})
    write(GOLDEN.parent / "replies.json", suites)


if __name__ == "__main__":
    write_published(Path(sys.argv[1])) if len(sys.argv) > 1 else write_golden()
