"""Holds the GPT-2 example to transformers, on the published model. Run it by scripts/gpt2 --compare."""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPT = "In a shocking finding, scientists discovered a herd of unicorns living in"
GREEDY_TOKENS = 50
LOGIT_TOLERANCE = 1e-3
# Narrow weights may pick another token, so it is their distributions that are held: mean KL divergence, in nats.
MOST_DIVERGENCE = {"f16": 1e-4, "int8": 2e-3}
# Where a growing context enters a size class on Vulkan: lines that are no longer short, then those with vectors.
VULKAN_SIZE_CLASSES = {33, 36}
PIECES = [
    *["the", "Hello", "don't", "we'll", "I'M", "'s", "'", "1234567", "3.14", "...", "?!", "x_y", "<|endoftext|>", "<|"],
    *[
        "naïve",
        "Straße",
        "привет",
        "日本語",
        "한국어",
        "مرحبا",
        "🙂",
        "👩\u200d🚀",
        "e\u0301",
        "½",
        "\u0663",
        "\x01",
        "\x7f",
    ],
    *[" ", " ", " ", "  ", "\n", "\n\n", "\r\n", "\t", "\x1c", "\x85", "\xa0", "\xad", "\u180e", "\u2003", "\u3000"],
]


class Comparison:
    def __init__(self, program: str, folder: str) -> None:
        self.program, self.folder, self.failures = program, folder, 0
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        self.model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
        self.exact_model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float64).eval()

    def expect(self, holds: bool, claim: str) -> None:
        print("ok    " if holds else "FAILED", claim, flush=True)
        self.failures += not holds

    def ours(self, prompt: str, count: int, weights: str = "f32") -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder, "trace")
            options = ["--weights", weights, "--tokens", str(count), "--endless", "--trace", str(trace)]
            command = [self.program, *options, "--", self.folder, prompt]
            printed = subprocess.run(command, check=True, capture_output=True).stdout
            return {"text": printed.decode(errors="replace"), **load_file(trace)}

    def logits_for(self, run: dict[str, Any], is_exact: bool = False) -> Any:
        """What transformers gives at each step of the run, from one pass over all its tokens with no cache."""
        model = self.exact_model if is_exact else self.model
        return model(run["tokens"][None, :-1].long(), logits_to_keep=len(run["logits"])).logits[0]

    def expect_logits(self, run: dict[str, Any]) -> None:
        error = (run["logits"] - self.logits_for(run)).abs().max().item()
        self.expect(error <= LOGIT_TOLERANCE, f"f32 logits up to {len(run['tokens']) - 1} tokens differ by {error:.1e}")

    def greedy(self) -> None:
        run = self.ours(PROMPT, GREEDY_TOKENS)
        prompt = self.tokenizer(PROMPT, return_tensors="pt")
        end = self.tokenizer.eos_token_id
        tokens = self.model.generate(**prompt, max_new_tokens=GREEDY_TOKENS, do_sample=False, pad_token_id=end)[0]
        self.expect(run["tokens"].tolist() == tokens.tolist(), f"{GREEDY_TOKENS} greedy tokens are the same")
        self.expect(run["text"] == self.tokenizer.decode(tokens) + "\n", "so is the text")
        self.expect_logits(run)

    def tokenizing(self) -> None:
        for seed in range(3):
            prompt = "".join(random.Random(seed).choices(PIECES, k=250))
            run, tokens = self.ours(prompt, 1), self.tokenizer.encode(prompt)
            self.expect(run["tokens"][:-1].tolist() == tokens, f"an awkward prompt gives the same {len(tokens)} tokens")
            self.expect_logits(run)

    def whole_context(self) -> None:
        run = self.ours(PROMPT, self.model.config.n_positions)
        # Here transformers' own f32 strays further from its f64 than the tolerance, so f64 judges both.
        exact, rounded = self.logits_for(run, is_exact=True), self.logits_for(run)
        ours, theirs = ((logits - exact).abs().max().item() for logits in (run["logits"], rounded))
        apart = (run["logits"] - rounded).abs().max().item()
        claim = f"over the whole context, f32 logits differ from f64 by {ours:.1e}"
        holds = ours <= max(LOGIT_TOLERANCE, 2 * theirs)
        self.expect(holds, f"{claim} (transformers' by {theirs:.1e}, and from ours by {apart:.1e})")
        self.expect(len(run["tokens"]) == self.model.config.n_positions + 1, "it stops when the context is full")
        self.later_kernels(run["kernels"].tolist())

    def later_kernels(self, loaded_by_step: list[int]) -> None:
        prompt_length = len(self.tokenizer(PROMPT)["input_ids"])
        contexts = {prompt_length + step for step, count in enumerate(loaded_by_step) if count and step > 1}
        allowed = VULKAN_SIZE_CLASSES if os.environ.get("TE_DEVICE", "").startswith("vulkan") else set()
        claim = f"after two steps, only a new size class loads kernels: at contexts {sorted(contexts)}"
        self.expect(contexts <= allowed, claim)

    def narrow_weights(self) -> None:
        for weights, most in MOST_DIVERGENCE.items():
            run = self.ours(PROMPT, GREEDY_TOKENS, weights)
            ours, theirs = run["logits"].double().log_softmax(-1), self.logits_for(run).double().log_softmax(-1)
            divergence = (theirs.exp() * (theirs - ours)).sum(-1).mean().item()
            same = (ours.argmax(-1) == theirs.argmax(-1)).sum().item()
            claim = f"{weights} diverges by {divergence:.1e} nats, and picks {same} of {GREEDY_TOKENS} tokens alike"
            self.expect(divergence <= most, claim)


def main() -> None:
    torch.set_grad_enabled(False)
    comparison = Comparison(*sys.argv[1:])
    comparison.greedy()
    comparison.tokenizing()
    comparison.whole_context()
    comparison.narrow_weights()
    sys.exit(comparison.failures > 0)


if __name__ == "__main__":
    main()
