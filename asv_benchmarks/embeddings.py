"""Sentence embeddings by all-MiniLM-L6-v2, which is fetched from the Hugging Face hub."""

import numpy as np

MODEL = "Xenova/all-MiniLM-L6-v2"
LONGEST, BATCH = 128, 64


def embed(texts):
    """Each text's token vectors, averaged and scaled to unit length."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Padding, Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.truncation, tokenizer.padding = Truncation(LONGEST), Padding()
    tokenizer = tokenizer.compile()
    session = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))
    order, sums = np.argsort(list(map(len, texts))), []  # like lengths need little padding
    for first in range(0, len(texts), BATCH):
        batch = tokenizer.encode_batch([texts[i] for i in order[first : first + BATCH]])
        ids, mask = np.array([(each.ids, each.attention_mask) for each in batch]).swapaxes(0, 1)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        sums.append(np.einsum("itk,it->ik", session.run(None, inputs)[0], mask))
    X = np.vstack(sums)[np.argsort(order)]
    return X / np.linalg.norm(X, axis=1, keepdims=True)
