"""A bidirectional tagger on padded batches, without pack_padded_sequence.

The backward layer reads each sentence reversed within its own length, so padding never reaches a
word's state. Outputs and gradients equal those of PyTorch's packed sequences.
"""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import restride as rs

WORDS, WIDTH, TAGS, BATCH, STEPS = 1000, 128, 8, 32, 100


class Tagger(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(WORDS, WIDTH)
        self.forwards = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.backwards = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.tag = nn.Linear(2 * WIDTH, TAGS)
        # The same weights as one layer, for the comparison.
        self.both = nn.LSTM(WIDTH, WIDTH, batch_first=True, bidirectional=True)
        for name, weight in self.forwards.named_parameters():
            setattr(self.both, name, weight)
            setattr(self.both, f"{name}_reverse", getattr(self.backwards, name))

    def by_reversing(self, words: Tensor, lengths: Tensor) -> Tensor:
        x = self.embed(words)
        from_the_end, _ = self.backwards(rs.reverse_sequence(x, lengths, seq_axis=1))
        states = [self.forwards(x)[0], rs.reverse_sequence(from_the_end, lengths, seq_axis=1)]
        return self.tag(rs.concat(states, axis=2))

    def by_packing(self, words: Tensor, lengths: Tensor) -> Tensor:
        packed = pack_padded_sequence(self.embed(words), lengths, True, enforce_sorted=False)
        return self.tag(pad_packed_sequence(self.both(packed)[0], True, total_length=STEPS)[0])


def random_batch() -> tuple[Tensor, Tensor]:
    return torch.randint(TAGS, (BATCH, STEPS)), torch.randint(STEPS // 2, STEPS + 1, (BATCH,))


def scores_and_loss(
    run: Callable[..., Tensor], words: Tensor, lengths: Tensor
) -> tuple[Tensor, Tensor]:
    """A word's tag is the word after it, which only the backward layer can know."""
    real = torch.arange(STEPS) < lengths[:, None]
    tags = (words.roll(-1, 1) * (torch.arange(STEPS) < lengths[:, None] - 1))[real]
    scores = run(words, lengths)[real]
    return scores, nn.functional.cross_entropy(scores, tags)


def main() -> None:
    torch.manual_seed(0)
    model, batch = Tagger(), random_batch()
    results = []
    for run in (model.by_reversing, model.by_packing):
        scores, loss = scores_and_loss(run, *batch)
        results.append((scores, torch.autograd.grad(loss, list(model.parameters()))))
    torch.testing.assert_close(*results)
    print("Outputs and gradients are equal.")

    for way in ("by_reversing", "by_packing"):
        torch.manual_seed(0)
        model, seconds = Tagger(), []
        optimiser = torch.optim.Adam(model.parameters(), 0.01)
        for _ in range(12):
            start = time.perf_counter()
            optimiser.zero_grad()
            _, loss = scores_and_loss(getattr(model, way), *random_batch())
            loss.backward()
            optimiser.step()
            seconds.append(time.perf_counter() - start)
        print(f"{way}: {1000 * sorted(seconds)[6]:.0f} ms a step, loss {loss.item():.3f}")


if __name__ == "__main__":
    main()
