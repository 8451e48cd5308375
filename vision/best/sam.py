"""SAM 2 (Ravi et al., 2024) as four steps on arrays: embed, prompt, remember and propagate.

The library's own tracker visits every frame in order and keeps all that it has seen. With the
steps apart, a track can skip frames, and look at both past and future.

A conditioning frame is one whose mask is an input, from a prompt or as a mask.
"""

from collections.abc import Sequence
from copy import deepcopy
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe

from ..common.running import Runner, as_array

_STRIDES = (4, 8, 16)
_NOTHING, _INSIDE, _TOP_LEFT, _BOTTOM_RIGHT = -1, 1, 2, 3
"""The labels of a prompt's points."""
_BLEND_TEMPERATURE = 0.05
"""Of the softmax over the confidences of the decoder's candidate masks."""

MAX_LOGIT = 8.0
"""Logits are clipped to plus or minus this."""


class Embedding(NamedTuple):
    """A square picture's features, (channel, row, column), at 1/4, 1/8 and 1/16 of its side."""

    fine: np.ndarray
    middle: np.ndarray
    coarse: np.ndarray


class Prediction(NamedTuple):
    logits: np.ndarray
    """(row, column) at 1/4 of the side: positive on the object, and nowhere if it is absent."""
    confidence: float
    """The intersection over union that the model expects."""
    pointer: Tensor
    """The paper's object pointer."""


class Memory(NamedTuple):
    """The memory encoder's output for an object in one frame."""

    tokens: Tensor
    positions: Tensor
    pointer: Tensor


def _resized(model: Any, side: int) -> Any:
    """The model for pictures of another side, with the same weights, which fit any."""
    model = deepcopy(model, {id(weights): weights for weights in model.parameters()})
    cells, attention = (side // _STRIDES[-1],) * 2, model.memory_attention
    model.prompt_encoder.input_image_size, model.prompt_encoder.image_embedding_size = side, cells
    model.config.memory_attention_rope_feat_sizes = list(cells)
    attention.position_ids = attention.precompute_positions(model.config).to(model.device)
    return model


class Sam:
    def __init__(self, model: Any, side: int, runner: Runner) -> None:
        """`model` is transformers' `Sam2VideoModel`, prepared. `side` is a multiple of 32."""
        model = _resized(model, side)
        self._model, self._runner, self._tensor, self.side = model, runner, runner.tensor, side
        cells = side // _STRIDES[-1]
        backbone = model.vision_encoder.backbone
        position_encoding = model.vision_encoder.neck.position_encoding
        # The library works out these constants again for every picture.
        backbone._get_pos_embed = cache(backbone._get_pos_embed)
        position_encoding.forward = cache(position_encoding.forward)
        self._attention_positions = _as_tokens(
            position_encoding((1, 1, cells, cells), runner.device, torch.float)
        )
        self._decoder_positions = model.get_image_wide_positional_embeddings()

    def embed(self, picture: np.ndarray) -> Embedding:
        """`picture` is (side, side, 3) uint8 RGB."""
        with self._runner.computing():
            pixels = self._runner.pixels(picture)
            levels = self._model.get_image_features(pixels, return_dict=True).fpn_hidden_states
        return Embedding(
            *(
                as_array(level[:, 0].T).reshape(-1, self.side // stride, self.side // stride)
                for level, stride in zip(levels, _STRIDES, strict=True)
            )
        )

    def prompt(
        self,
        embedding: Embedding,
        box: np.ndarray,
        points: np.ndarray | None = None,
        mask_prompt: np.ndarray | None = None,
    ) -> Prediction:
        """Segment an object from a box, (corner, 2), points on it, (point, 2), and a rough mask.

        All are on the grid of the logits, x first. `mask_prompt` holds logits.
        """
        positions = np.concatenate([box, *([] if points is None else [points + 0.5])]) * _STRIDES[0]
        labels = [_TOP_LEFT, _BOTTOM_RIGHT] + [_INSIDE] * (len(positions) - 2)
        with self._runner.computing():
            features = self._tensor(embedding.coarse)
            features = features + self._model.no_memory_embedding.view(1, -1, 1, 1)
            dense = None if mask_prompt is None else self._tensor(mask_prompt[None])
            return self._decode(embedding, features, positions - 0.5, labels, dense)

    def remember(
        self, embedding: Embedding, prediction: Prediction, *, conditioning: bool = False
    ) -> Memory:
        """Encode a prediction as a memory. A conditioning frame's mask is binarised first."""
        logits = cv2.resize(prediction.logits, (self.side, self.side))
        with self._runner.computing():
            shape = self._tensor(logits[None])
            shape = shape > 0 if conditioning else shape.sigmoid()
            return self._encode(embedding, shape, prediction.pointer)

    def remember_mask(self, embedding: Embedding, mask: np.ndarray) -> Memory:
        """A conditioning frame's memory, from a (side, side) bool mask that is not empty."""
        with self._runner.computing():
            shape = self._tensor(mask[None])
            dense = self._model.mask_downsample(shape)
            prediction = self._decode(embedding, self._tensor(embedding.coarse), dense=dense)
            return self._encode(embedding, shape, prediction.pointer)

    def propagate(
        self,
        embedding: Embedding,
        conditioning: Sequence[tuple[int, Memory]],
        recent: Sequence[Memory] = (),
    ) -> Prediction:
        """Segment a remembered object in another frame.

        Each `conditioning` memory comes with its distance in steps. Of the `recent` ones, only the
        last is attended to in full and the rest by their pointers: more cost much and add little.
        """
        model = self._model
        ages = model.memory_temporal_positional_encoding
        full = [(memory, ages[-1]) for _, memory in conditioning]
        full += [(memory, ages[0]) for memory in recent[-1:]]
        oldest = model.config.max_object_pointers_in_encoder - 1
        with_pointers = [*conditioning, *enumerate(reversed(recent[-oldest:]), 1)]
        with self._runner.computing():
            features = self._tensor(embedding.coarse)
            pointers, times = self._pointer_tokens(with_pointers, oldest)
            positions = [memory.positions + age for memory, age in full]
            attended = model.memory_attention(
                current_vision_features=_as_tokens(features),
                current_vision_position_embeddings=self._attention_positions,
                memory=torch.cat([*(memory.tokens for memory, _ in full), pointers]),
                memory_posision_embeddings=torch.cat([*positions, times]),
                num_object_pointer_tokens=len(pointers),
            )
            return self._decode(embedding, attended[0, 0].T.reshape(features.shape))

    def _pointer_tokens(
        self, memories: Sequence[tuple[int, Memory]], oldest: int
    ) -> tuple[Tensor, Tensor]:
        """The memories' object pointers as tokens, and the encoding of each one's distance."""
        pointers = torch.stack([memory.pointer for _, memory in memories])
        times = self._tensor(np.array([min(steps / oldest, 1) for steps, _ in memories]))[0]
        times = self._model.temporal_positional_encoding_projection_layer(
            get_1d_sine_pe(times, pointers.shape[-1])
        )
        # A pointer is wider than a memory's tokens, and is cut into several.
        tokens = pointers.reshape(-1, 1, self._model.mem_dim)
        return tokens, times.repeat_interleave(len(tokens) // len(pointers), dim=0)[:, None]

    def _decode(
        self,
        embedding: Embedding,
        features: Tensor,
        positions: np.ndarray | None = None,
        labels: Sequence[int] = (_NOTHING,),
        dense: Tensor | None = None,
    ) -> Prediction:
        sparse, dense = self._model.prompt_encoder(
            input_points=self._tensor(np.zeros((1, 2)) if positions is None else positions)[None],
            input_labels=torch.tensor([[labels]], device=self._runner.device),
            input_boxes=None,
            input_masks=dense,
        )
        outputs = self._model.mask_decoder(
            image_embeddings=features,
            image_positional_embeddings=self._decoder_positions,
            sparse_prompt_embeddings=sparse,
            dense_prompt_embeddings=dense,
            multimask_output=positions is None,
            high_resolution_features=[self._tensor(embedding.fine), self._tensor(embedding.middle)],
        )
        logits, confidences, tokens, presence = (output[0, 0] for output in outputs)
        best = confidences.argmax()
        confidence = float(confidences[best])
        if presence <= 0:
            nowhere = np.full(logits.shape[1:], -MAX_LOGIT, np.float32)
            return Prediction(nowhere, confidence, self._model.no_object_pointer[0])
        # Averaging the masks that are about as confident as the best reduces noise.
        blend = (logits * (confidences / _BLEND_TEMPERATURE).softmax(0)[:, None, None]).sum(0)
        pointer = self._model.object_pointer_proj(tokens[best])
        return Prediction(as_array(blend).clip(-MAX_LOGIT, MAX_LOGIT), confidence, pointer)

    def _encode(self, embedding: Embedding, shape: Tensor, pointer: Tensor) -> Memory:
        config = self._model.config
        shape = shape * config.sigmoid_scale_for_mem_enc + config.sigmoid_bias_for_mem_enc
        tokens, positions = self._model.memory_encoder(self._tensor(embedding.coarse), shape)
        return Memory(_as_tokens(tokens), _as_tokens(positions), pointer)


def _as_tokens(grid: Tensor) -> Tensor:
    """From (1, channel, row, column) to (cell, 1, channel)."""
    return grid.flatten(2).permute(2, 0, 1)
