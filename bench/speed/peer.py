"""The peers' side of the benchmark: TRL, PEFT and transformers. contender.js has the protocol, and work.js makes the jobs."""

import json
import os
import sys
import time

import torch

with open(os.environ["BENCH_JOB"]) as file:
    job = json.load(file)
torch.set_num_threads(job["threads"])


def report(facts):
    print("bench: " + json.dumps(facts), flush=True)
    line = sys.stdin.readline()
    return json.loads(line) if line else os._exit(0)


def load(dtype, **changes):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(job["model"], dtype=getattr(torch, dtype), **changes)


def with_adapter():
    from peft import PeftModel

    return PeftModel.from_pretrained(load(job["dtype"]), job["adapter"], is_trainable=job["kind"] == "gradient")


def serve(work, facts={}):
    while True:
        facts = work(**report(facts))


def step():
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import AutoTokenizer, TrainerCallback
    from trl import GRPOConfig, GRPOTrainer

    tokenizer = AutoTokenizer.from_pretrained(job["model"])
    last = {}

    def reward(prompts, completion_ids, **_):
        last.update(prompts=tokenizer(prompts)["input_ids"], replyLengths=[len(ids) for ids in completion_ids])
        if job.get("toFirstRollout"):
            report(last)
        return [float(index % 2) for index in range(len(prompts))]

    class BetweenSteps(TrainerCallback):
        def on_step_begin(self, args, state, control, model, **_):
            if not job.get("toFirstRollout"):
                trainable = sum(weight.numel() for weight in model.parameters() if weight.requires_grad)
                report({**last, "trainable": trainable, "gradNorm": state.log_history[-1]["grad_norm"] if last else None})

    size = job["microBatch"]["peer"]
    config = GRPOConfig(
        output_dir=job["output"],
        max_steps=1000,
        num_generations=job["rollouts"],
        per_device_train_batch_size=size,
        gradient_accumulation_steps=len(job["prompts"]) * job["rollouts"] // size,
        max_completion_length=job["newTokens"],
        temperature=1.0,
        beta=0.0,
        learning_rate=1e-6,
        use_cpu=True,
        bf16=job["dtype"] == "bfloat16",
        gradient_checkpointing=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    lora = job["lora"]
    adapter = LoraConfig(r=lora["rank"], lora_alpha=lora["alpha"], target_modules=lora["targetModules"], task_type="CAUSAL_LM")
    dataset = Dataset.from_dict({"prompt": [prompt["text"] for prompt in job["prompts"]]})
    GRPOTrainer(load(job["dtype"]), reward, config, dataset, processing_class=tokenizer, peft_config=adapter, callbacks=[BetweenSteps()]).train()


def gradient():
    """Samples of one length go together, so there is no padding, and logits are computed only where there is a loss."""
    model = with_adapter()
    samples, size = sorted(job["samples"], key=lambda sample: len(sample["prompt"])), job["microBatch"]["peer"]
    tokens = sum(len(sample["reply"]) for sample in samples)

    def work():
        model.zero_grad()
        total = 0.0
        for start in range(0, len(samples), size):
            prompt, reply, advantage = (torch.tensor([s[key] for s in samples[start : start + size]]) for key in ("prompt", "reply", "advantage"))
            logits = model(torch.cat([prompt, reply[:, :-1]], 1), logits_to_keep=reply.shape[1], use_cache=False).logits
            losses = torch.nn.functional.cross_entropy(logits.float().flatten(0, 1), reply.flatten(), reduction="none")
            loss = (losses.view_as(reply) * advantage[:, None]).sum() / tokens
            loss.backward()
            total += loss.item()
        return {"loss": total, "gradNorm": torch.nn.utils.get_total_norm([w.grad for w in model.parameters() if w.requires_grad]).item()}

    serve(work)


def decode():
    model = with_adapter().eval()

    @torch.inference_mode()
    def work(batch, newTokens):
        ids = torch.tensor(job["batches"][batch])
        output = model.generate(input_ids=ids, attention_mask=torch.ones_like(ids), max_new_tokens=newTokens, do_sample=False)
        return {"replies": output[:, ids.shape[1] :].tolist()}

    serve(work)


def episodes():
    """Greedy episodes of many turns, whose cache lasts from turn to turn."""
    model = with_adapter().eval()
    observations = torch.tensor(job["observations"])

    @torch.inference_mode()
    def work(turns=observations.shape[1]):
        ids, cache = observations[:, 0, :0], None
        for turn in range(turns):
            ids = torch.cat([ids, observations[:, turn]], 1)
            settings = {"max_new_tokens": job["newTokens"], "do_sample": False, "return_dict_in_generate": True}
            output = model.generate(input_ids=ids, attention_mask=torch.ones_like(ids), past_key_values=cache, **settings)
            ids, cache = output.sequences, output.past_key_values
        return {"histories": ids.tolist()}

    serve(work)


def replay():
    """A GRPO step on given prompts, a turn at a time. No batch has padding, each screen is processed once, and attention is fused."""
    from importlib.metadata import version
    from itertools import groupby

    import transformers
    from peft import LoraConfig, get_peft_model
    from PIL import Image

    device, lora, length = job.get("device", "cpu"), job["lora"], job["newTokens"]
    kind = transformers.AutoModelForImageTextToText if job.get("screens") else transformers.AutoModelForCausalLM
    model = kind.from_pretrained(job["model"], dtype=getattr(torch, job["dtype"]), attn_implementation="sdpa", device_map=device)
    adapter = LoraConfig(r=lora["rank"], lora_alpha=lora["alpha"], target_modules=lora["targetModules"], exclude_modules=".*vision_model.*")
    model = get_peft_model(model, adapter, autocast_adapter_dtype=False)
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=1e-6, fused=True)
    is_qwen = model.config.model_type.startswith("qwen")
    processors = transformers.Qwen2VLImageProcessor if is_qwen else transformers.AutoImageProcessor
    processor = job.get("screens") and processors.from_pretrained(job["model"], **job.get("images", {}))

    def inputs(ids, screens):
        found = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        if screens:
            found.update({key: torch.cat([screen[key] for screen in screens]) for key in screens[0]})
        if screens and is_qwen:
            found["mm_token_type_ids"] = (ids == model.config.image_token_id).long()
        return found

    def clock():
        torch.zeros((), device=device).item()
        return time.perf_counter()

    def work(turns):
        start, batches = clock(), []
        files = {turn["screen"] for turn in turns} - {None}
        pixels = {file: processor(Image.open(file).convert("RGB"), return_tensors="pt", device=device).to(device) for file in files}
        shape = lambda turn: (turn["index"], len(turn["tokens"]))
        for _, batch in groupby(sorted(turns, key=shape), shape):
            batch = list(batch)
            ids, screens = torch.tensor([turn["tokens"] for turn in batch], device=device), [pixels[t["screen"]] for t in batch if files]
            with torch.no_grad():
                settings = {"do_sample": True, "top_k": 0, "max_new_tokens": length, "min_new_tokens": length}
                whole = model.generate(**inputs(ids, screens), **settings, suppress_tokens=[model.config.image_token_id] if files else None)
            batches.append((whole, screens, torch.tensor([2.0 * (turn["rollout"] % 2) - 1 for turn in batch], device=device)))
        sampled, size = clock(), job["microBatch"]["peer"]
        for whole, screens, advantages in batches:
            for at in range(0, len(whole), size):
                ids = whole[at : at + size]
                logits = model(**inputs(ids[:, :-1], screens[at : at + size]), logits_to_keep=length, use_cache=False).logits
                losses = torch.nn.functional.cross_entropy(logits.float().flatten(0, 1), ids[:, -length:].flatten(), reduction="none")
                ((losses.view(-1, length).mean(1) * advantages[at : at + size]).sum() / len(turns)).backward()
        norm = torch.nn.utils.clip_grad_norm_(weights, 1).item()
        optimizer.step()
        optimizer.zero_grad()
        times = {"sampling_seconds": sampled - start, "training_seconds": clock() - sampled}
        return {"replyLengths": [length] * len(turns), "gradNorm": norm, **times}

    gpu = [torch.cuda.get_device_name()] if device == "cuda" else []
    versions = ", ".join(gpu + [f"{name} {version(name)}" for name in ("torch", "transformers", "peft")])
    serve(work, {"trainable": sum(weight.numel() for weight in weights), "versions": versions})


def fastest(work, repeats=30):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def calibrate():
    """For each type, the seconds of a training pass and of a decoding step on one layer; and the best rate of a matrix product."""
    from importlib.metadata import version

    def trial(dtype):
        model = load(dtype, num_hidden_layers=1).model.requires_grad_(False)
        many, few = (torch.randn(*shape, model.config.hidden_size, dtype=model.dtype, requires_grad=True) for shape in ((1, 128), (16, 1)))
        training = fastest(lambda: model(inputs_embeds=many).last_hidden_state.sum().backward())
        with torch.no_grad():
            return {"training": training, "decoding": fastest(lambda: model(inputs_embeds=few))}

    x = torch.randn(2048, 2048)
    report(
        {
            "types": {dtype: trial(dtype) for dtype in ("float32", "bfloat16")},
            "peakFlops": 2 * 2048**3 / fastest(lambda: x @ x),
            "versions": ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "peft", "trl")),
        }
    )


def gguf():
    """The model in the job's type for llama.cpp's benchmark, which feeds it random tokens: so it has no tokenizer, and its heads keep their order."""
    import gguf

    model = load("float32")
    config, writer = model.config, gguf.GGUFWriter(job["output"], "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        kind = gguf.GGMLQuantizationType[job["type"] if weight.dim() == 2 else "F32"]
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), gguf.quantize(weight.detach().numpy(), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    report({})


{kind.__name__: kind for kind in (step, gradient, decode, episodes, replay, calibrate, gguf)}[job["kind"]]()
