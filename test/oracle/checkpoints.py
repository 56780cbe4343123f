"""Small random checkpoints and adapters, with every option of the supported architectures switched on somewhere."""

import json
import string
from pathlib import Path

import torch
import transformers
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

GOLDEN = Path(__file__).parent / "golden"

SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
MERGES = [("t", "h"), ("e", "r"), ("i", "n"), ("a", "n"), ("o", "n"), ("r", "e"), ("Ġ", "a"), ("Ġ", "s"), ("th", "e"), ("in", "g")]
VOCABULARY = SPECIAL + list(string.ascii_lowercase) + ["Ġ", "Ċ", ".", "?"] + [left + right for left, right in MERGES]
END_TOKENS = [VOCABULARY.index("<|im_end|>"), VOCABULARY.index("<|endoftext|>")]

TEMPLATE = (
    "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\\n' }}"
    "{% if message['content'] is string %}{{ message['content'] }}{% else %}{% for part in message['content'] %}"
    "{% if part['type'] == 'image' %}{{ '<|vision_start|><|image_pad|><|vision_end|>' }}{% else %}{{ part['text'] }}{% endif %}"
    "{% endfor %}{% endif %}{{ '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)

# As in SmolVLM's, a message's content must be a list, and a space follows the role only in front of text.
TILE_TEMPLATE = (
    "{{ '<|im_start|>' }}{% for message in messages %}{{ message['role'] + '.' }}"
    "{% if message['content'][0]['type'] != 'image' %}{{ ' ' }}{% endif %}{% for part in message['content'] %}"
    "{% if part['type'] == 'text' %}{{ part['text'] }}{% elif part['type'] == 'image' %}{{ '<image>' }}{% endif %}"
    "{% endfor %}{{ '<|im_end|>\\n' }}{% endfor %}{% if add_generation_prompt %}{{ 'assistant.' }}{% endif %}"
)
TILE_TOKENS = ["<image>", "<fake_token_around_image>", "<end_of_utterance>", "<global-img>"]
TILE_TOKENS += [f"<row_{row}_col_{column}>" for row in (1, 2, 3) for column in (1, 2, 3)]

# Configs are in the form that transformers 4 wrote, which published checkpoints have. No two widths are equal
# unless the architecture demands it, so that a transposed or misread size cannot pass.
TEXT = {
    "vocab_size": len(VOCABULARY),
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "hidden_act": "silu",
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-3,
    "rope_theta": 500.0,
    "rope_scaling": None,
    "bos_token_id": 1,
    "eos_token_id": 2,
}

PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]

DELTA_NET = {
    **TEXT,
    "model_type": "qwen3_5_text",
    "num_hidden_layers": 3,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "linear_num_key_heads": 2,
    "linear_key_head_dim": 6,
    "linear_value_head_dim": 8,
    # The gated norm magnifies a head's small outputs. With less, transformers' own gradients are 9e-5 from those in float64.
    "rms_norm_eps": 2e-2,
}
DELTA_PROJECTIONS = ["in_proj_qkv", "in_proj_z", "in_proj_a", "in_proj_b", "out_proj"]

CHECKPOINTS = {
    "llama-tied": {
        "config": {**TEXT, "architectures": ["LlamaForCausalLM"], "model_type": "llama", "tie_word_embeddings": True},
        "dtype": "bfloat16",
    },
    "llama3": {
        "config": {
            **TEXT,
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "tie_word_embeddings": False,
            "attention_bias": True,
            "mlp_bias": True,
            "num_key_value_heads": 1,
            # The wavelengths are 6, 30, 140 and 664 tokens: one is kept, one blended and two divided.
            "rope_scaling": {
                "rope_type": "llama3",
                "factor": 8.0,
                "low_freq_factor": 1.0,
                "high_freq_factor": 4.0,
                "original_max_position_embeddings": 64,
            },
        },
        "shard": "30KB",
        "targets": ["q_proj", "v_proj"],
    },
    "qwen2": {
        "config": {
            **TEXT,
            "architectures": ["Qwen2ForCausalLM"],
            "model_type": "qwen2",
            "tie_word_embeddings": False,
            "num_key_value_heads": 4,
            # As in Qwen2.5: a window is named but switched off.
            "sliding_window": 8,
            "use_sliding_window": False,
            "max_window_layers": 1,
        },
        "dtype": "float16",
    },
    "qwen3": {
        "config": {**TEXT, "architectures": ["Qwen3ForCausalLM"], "model_type": "qwen3", "tie_word_embeddings": True, "head_dim": 16},
    },
    "qwen3-vl": {
        "config": {
            "architectures": ["Qwen3VLForConditionalGeneration"],
            "model_type": "qwen3_vl",
            "tie_word_embeddings": True,
            "vision_start_token_id": 3,
            "vision_end_token_id": 4,
            "image_token_id": 5,
            "video_token_id": 6,
            "text_config": {
                **TEXT,
                "model_type": "qwen3_vl_text",
                "tie_word_embeddings": True,
                "num_hidden_layers": 3,
                "head_dim": 16,
                "rope_scaling": {"rope_type": "default", "mrope_interleaved": True, "mrope_section": [4, 2, 2]},
            },
            "vision_config": {
                "model_type": "qwen3_vl",
                "depth": 3,
                "hidden_size": 16,
                "intermediate_size": 24,
                "num_heads": 2,
                "hidden_act": "gelu_pytorch_tanh",
                "in_channels": 3,
                "patch_size": 4,
                "spatial_merge_size": 2,
                "temporal_patch_size": 2,
                "out_hidden_size": 32,
                "num_position_embeddings": 25,
                "deepstack_visual_indexes": [0, 1],
            },
        },
        "dtype": "bfloat16",
        "shard": "60KB",
        "targets": PROJECTIONS + ["qkv", "attn.proj", "linear_fc1"],
    },
    "qwen2.5-vl": {
        "config": {
            **TEXT,
            "architectures": ["Qwen2_5_VLForConditionalGeneration"],
            "model_type": "qwen2_5_vl",
            "tie_word_embeddings": False,
            "vision_start_token_id": 3,
            "vision_end_token_id": 4,
            "image_token_id": 5,
            "video_token_id": 6,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "rope_scaling": {"type": "mrope", "mrope_section": [1, 3, 4]},
            "vision_config": {
                "depth": 3,
                "hidden_size": 16,
                "intermediate_size": 24,
                "num_heads": 2,
                "hidden_act": "silu",
                "in_chans": 3,
                "patch_size": 4,
                "spatial_patch_size": 4,
                "spatial_merge_size": 2,
                "temporal_patch_size": 2,
                "out_hidden_size": 32,
                # Three tokens, so that images of 2 × 4 and 3 × 1 tokens have whole windows and cut ones.
                "window_size": 24,
                "fullatt_block_indexes": [1],
                "tokens_per_second": 2,
            },
        },
        "dtype": "bfloat16",
        "shard": "60KB",
        "targets": PROJECTIONS + ["qkv", "mlp.2"],
        "images": {"processor_class": "Qwen2_5_VLProcessor"},
    },
    "idefics3": {
        "config": {
            "architectures": ["Idefics3ForConditionalGeneration"],
            "model_type": "idefics3",
            "tie_word_embeddings": False,
            "image_token_id": len(VOCABULARY),
            "scale_factor": 2,
            "text_config": {**TEXT, "model_type": "llama", "vocab_size": len(VOCABULARY) + len(TILE_TOKENS)},
            "vision_config": {
                "num_hidden_layers": 2,
                "hidden_size": 12,
                "intermediate_size": 20,
                "num_attention_heads": 2,
                "hidden_act": "gelu_pytorch_tanh",
                "layer_norm_eps": 1e-2,
                # As in SmolVLM-Instruct, the patches leave a tile's last pixels out.
                "image_size": 14,
                "patch_size": 3,
            },
        },
        "dtype": "bfloat16",
        "targets": PROJECTIONS + ["out_proj", "fc1", "modality_projection.proj"],
        "template": TILE_TEMPLATE,
        "added": TILE_TOKENS,
        "processor": {"processor_class": "Idefics3Processor", "image_seq_len": 4},
        "image_processor": {
            "image_processor_type": "Idefics3ImageProcessor",
            "size": {"longest_edge": 28},
            "max_image_size": {"longest_edge": 14},
            "image_mean": [0.5, 0.4, 0.6],
            "image_std": [0.5, 0.3, 0.4],
        },
    },
}

CHECKPOINTS["qwen3.5"] = {
    "config": {
        **CHECKPOINTS["qwen3-vl"]["config"],
        "architectures": ["Qwen3_5ForConditionalGeneration"],
        "model_type": "qwen3_5",
        "text_config": {
            **{key: value for key, value in DELTA_NET.items() if not key.startswith("rope_")},
            "tie_word_embeddings": True,
            "intermediate_size": 12,
            "head_dim": 24,
            "layer_types": ["linear_attention", "full_attention", "linear_attention"],
            "linear_num_value_heads": 4,
            "rope_parameters": {
                "rope_type": "default",
                "rope_theta": 500.0,
                "partial_rotary_factor": 0.5,
                "mrope_interleaved": True,
                "mrope_section": [3, 2, 1],
            },
        },
        "vision_config": {**CHECKPOINTS["qwen3-vl"]["config"]["vision_config"], "model_type": "qwen3_5", "depth": 1, "deepstack_visual_indexes": []},
    },
    "dtype": "bfloat16",
    "targets": PROJECTIONS + DELTA_PROJECTIONS + ["qkv"],
}
CHECKPOINTS["qwen3.5-text"] = {
    "config": {
        **DELTA_NET,
        "architectures": ["Qwen3_5ForCausalLM"],
        "tie_word_embeddings": False,
        "attention_bias": True,
        "hidden_size": 20,
        "intermediate_size": 12,
        "head_dim": 16,
        "full_attention_interval": 3,
        "linear_num_value_heads": 2,
        "linear_conv_kernel_dim": 3,
    },
    "dtype": "bfloat16",
}
CHECKPOINTS["qwen3-moe"] = {
    "config": {
        **TEXT,
        "architectures": ["Qwen3MoeForCausalLM"],
        "model_type": "qwen3_moe",
        "tie_word_embeddings": True,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 8,
        "intermediate_size": 12,
        "mlp_only_layers": [1],
        "moe_intermediate_size": 7,
        "num_experts": 5,
        "num_experts_per_tok": 2,
        "norm_topk_prob": True,
    },
    "dtype": "bfloat16",
    "shard": "20KB",
    "targets": PROJECTIONS + ["gate"],
}

IMAGE_PROCESSOR = {
    "image_processor_type": "Qwen2VLImageProcessorFast",
    "processor_class": "Qwen3VLProcessor",
    "size": {"shortest_edge": 64, "longest_edge": 4096},
    "patch_size": 4,
    "temporal_patch_size": 2,
    "merge_size": 2,
    "image_mean": [0.5, 0.4, 0.6],
    "image_std": [0.5, 0.3, 0.4],
}


def write_json(path, value, indent=None):
    path.write_text(json.dumps(value, indent=indent, ensure_ascii=False) + "\n")


def model_class(folder):
    return getattr(transformers, json.loads((Path(folder) / "config.json").read_text())["architectures"][0])


def load_model(folder):
    """In float32, and only if the checkpoint and the architecture have exactly the same weights."""
    plain = {"attn_implementation": "eager", "experts_implementation": "eager"}
    model, report = model_class(folder).from_pretrained(folder, dtype=torch.float32, output_loading_info=True, **plain)
    assert not any(report.values()), report
    return model.eval()


def write_tokenizer(folder, spec):
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(VOCABULARY)}, MERGES))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL + spec.get("added", []))
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    tokens = {"eos_token": "<|im_end|>", "pad_token": "<|endoftext|>"}
    config = {"tokenizer_class": "PreTrainedTokenizerFast", **tokens, "chat_template": spec.get("template", TEMPLATE)}
    write_json(folder / "tokenizer_config.json", config, indent=2)


@torch.no_grad()
def randomise(model):
    """Activations of order 1 everywhere: attention is far from uniform, and no norm is 1 and no bias 0."""
    for name, weight in model.named_parameters():
        if name.endswith("A_log"):
            # From a head that remembers a whole prompt to one that forgets within a few tokens.
            weight.copy_(torch.linspace(-5, 0, len(weight)))
        elif name.endswith("bias") or type(model.get_submodule(name.rpartition(".")[0])).__name__ == "Qwen3_5RMSNorm":
            weight.normal_(0, 0.2)
        elif weight.dim() == 1:
            weight.normal_(1, 0.2)
        elif "embed_tokens" in name or "pos_embed" in name:
            weight.normal_(0, 0.3)
        elif ".experts." in name:
            weight.normal_(0, 1.2 / weight.shape[-1] ** 0.5)
        else:
            weight.normal_(0, 1.2 / weight[0].numel() ** 0.5)


def write_checkpoint(folder, spec):
    folder.mkdir(parents=True)
    dtype = spec.get("dtype", "float32")
    published = {**spec["config"], "torch_dtype": dtype}
    write_json(folder / "config.json", published)
    model = model_class(folder)(transformers.AutoConfig.from_pretrained(folder)).float()
    randomise(model)
    model.to(getattr(torch, dtype)).save_pretrained(folder, max_shard_size=spec.get("shard", "1GB"))
    assert "rope_parameters" in (folder / "config.json").read_text()
    (folder / "config.json").rename(folder / "config.v5.json")
    write_json(folder / "config.json", published, indent=2)
    # A recipe's settings must win over these sampling defaults.
    generation = {"eos_token_id": END_TOKENS, "pad_token_id": 0, "do_sample": True, "temperature": 5.0, "top_k": 3}
    write_json(folder / "generation_config.json", generation, indent=2)
    write_tokenizer(folder, spec)
    if "vision_config" in published:
        write_json(folder / "preprocessor_config.json", {**spec.get("image_processor", IMAGE_PROCESSOR), **spec.get("images", {})}, indent=2)
    if "processor" in spec:
        write_json(folder / "processor_config.json", spec["processor"], indent=2)


def write_adapter(folder, spec):
    model = get_peft_model(load_model(folder), LoraConfig(r=3, lora_alpha=5, target_modules=spec.get("targets", PROJECTIONS)))
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "lora_B" in name:
                weight.normal_(0, 0.15)
    model.save_pretrained(folder / "adapter")
    (folder / "adapter" / "README.md").unlink()
    path = folder / "adapter" / "adapter_config.json"
    config = json.loads(path.read_text())
    if config["target_parameters"]:
        config["target_parameters"].sort()
    write_json(path, {**config, "base_model_name_or_path": folder.name, "target_modules": sorted(config["target_modules"])}, indent=2)
