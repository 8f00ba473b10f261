import torch
import transformers


def untrained(family, tokenizer, layers, **settings):
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 0}
    if family == "t5":
        sizes = {"d_kv": 16, "d_ff": 64, "num_layers": layers, "num_heads": 4}
        config = transformers.T5Config(d_model=64, dropout_rate=0, **sizes, **ids, **settings)
    else:
        each = {"layers": layers, "attention_heads": 4, "ffn_dim": 64}
        sizes = {f"{side}_{size}": n for side in ("encoder", "decoder") for size, n in each.items()}
        config = transformers.PegasusConfig(d_model=64, init_std=0.1, dropout=0, **sizes, **ids, **settings)
    torch.manual_seed(0)
    return transformers.AutoModelForSeq2SeqLM.from_config(config)
