"""Review sentiment in English and Chinese: train, save, load, predict and explain."""

from pathlib import Path

import fastlr

reviews = fastlr.read(Path(__file__).with_name("reviews.csv"))  # 300 synthetic reviews
model = fastlr.TextClassifier().fit(reviews["review"], reviews["label"])
print(f"accuracy on held-out reviews: {model.validation_['accuracy']:.0%}")
model.save("reviews.fastlr")

model = fastlr.load("reviews.fastlr")
texts = ["Great value, I love it", "not good at all", "很好吃, 送得也快", "太差了, 不会再来"]
for text, label in zip(texts, model.predict(texts), strict=True):
    print(f"\n{text}\n{model.explain(text, label)}")
