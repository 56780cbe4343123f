"""Writes golden/distill/: the gradient of on-policy distillation from one random checkpoint into another's adapter. Run models.py first."""

import shutil

import torch
from peft import PeftModel
from safetensors.torch import save_file
from transformers import AutoTokenizer

from checkpoints import GOLDEN, load_model, write_json

STUDENT, TEACHER, TEMPERATURE = "qwen3", "llama3", 0.8

# A question, a reply, and its advantage: for the whole reply, or rising from token to token.
EPISODES = [
    ("where is the cat?", "on the mat.", 1.0),
    ("where is the cat?", "on the stairs in the hall", -0.5),
    ("where is the cat?", "gone", 0.0),
    ("sing", "la la la", "by token"),
    ("sing", "do re mi", "by token"),
]
VARIANTS = {"alone": {"teacher_coef": 1, "reward_coef": 0}, "beside-a-reward": {"teacher_coef": 0.3, "reward_coef": 2}}


def distributions(model, prompt, reply):
    """[reply tokens, vocabulary], as logarithms."""
    return (model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1] / TEMPERATURE).log_softmax(-1)


def gradient_of(loss, student):
    names, weights = zip(*((name.replace(".default", ""), weight) for name, weight in student.named_parameters() if weight.requires_grad))
    return dict(zip(names, torch.autograd.grad(loss, weights)))


def main():
    folder = GOLDEN / "distill"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    tokenizer = AutoTokenizer.from_pretrained(GOLDEN / STUDENT)
    student = PeftModel.from_pretrained(load_model(GOLDEN / STUDENT), GOLDEN / STUDENT / "adapter", is_trainable=True).eval()
    teacher = load_model(GOLDEN / TEACHER).requires_grad_(False)
    episodes = []
    for question, text, advantage in EPISODES:
        prompt = tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True)["input_ids"]
        reply = tokenizer.encode(text + tokenizer.eos_token)
        by_token = [(at - 2) / 4 for at in range(len(reply))]
        episodes.append({"prompt": prompt, "reply": reply, "advantage": by_token if advantage == "by token" else advantage})

    def logprobs(model):
        return torch.cat([distributions(model, e["prompt"], e["reply"])[range(len(e["reply"])), e["reply"]] for e in episodes])

    arrays, variants = {}, {}
    rewarded = torch.cat([torch.tensor(e["advantage"]).expand(len(e["reply"])) for e in episodes])
    for name, options in VARIANTS.items():
        own = logprobs(student)
        gap = logprobs(teacher) - own.detach()
        loss = -((own - own.detach()).exp() * (options["reward_coef"] * rewarded + options["teacher_coef"] * gap)).mean()
        arrays |= {f"{name}/{key}": value for key, value in gradient_of(loss, student).items()}
        variants[name] = {"options": options, "loss": loss.item(), "teacherKl": -gap.mean().item()}

    # What the estimator is meant to estimate: the gradient of the KL itself, over the whole vocabulary, at one position.
    own, theirs = (distributions(model, episodes[0]["prompt"], [0])[0] for model in (student, teacher))
    kl = (own.exp() * (own - theirs)).sum()
    arrays |= {f"exact/{key}": value for key, value in gradient_of(kl, student).items()}
    exact = {"prompt": episodes[0]["prompt"], "probabilities": own.exp().tolist(), "kl": kl.item()}

    save_file(arrays, folder / "gradients.safetensors")
    cases = {"student": STUDENT, "teacher": TEACHER, "temperature": TEMPERATURE, "episodes": episodes, "variants": variants, "exact": exact}
    write_json(folder / "cases.json", cases)


if __name__ == "__main__":
    main()
