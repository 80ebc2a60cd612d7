"""Reading handwritten digits: scikit-learn's 8×8 images (Alpaydin and Kaynak, UCI, 1998)."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import tinygrad_edu as tg
from tinygrad_edu import losses, nn

SEED = 0
images, digits = load_digits(return_X_y=True)
pixels = images / 16 - 0.5  # small inputs around 0 are the easiest to learn from
X, X_test, D, D_test = train_test_split(pixels, digits, test_size=0.2, random_state=SEED)

print(f"Training 64-32-10 on {len(X)} images, one Value at a time. The seed is fixed at {SEED}.")
model = nn.MLP(64, [32, 10], seed=SEED)
tg.fit(
    model,
    X,
    D,
    loss=losses.cross_entropy,
    epochs=20,
    batch_size=32,
    seed=SEED,
    schedule=lambda epoch: 0.03 * (1 - epoch / 20),
)

model.save("out/08_digits.json")
guesses = nn.load("out/08_digits.json").predict(X_test).argmax(axis=1)
print(f"Saved and reloaded, it reads {np.mean(guesses == D_test):.1%} of {len(X_test)} new images.")

mistakes = np.flatnonzero(guesses != D_test)[:10]
figure, axes = plt.subplots(
    1, len(mistakes), figsize=(10, 1.6), layout="constrained", squeeze=False
)
for ax, row in zip(axes[0], mistakes):
    ax.imshow(X_test[row].reshape(8, 8), cmap="gray_r")
    ax.set(title=f"{D_test[row]}, read as {guesses[row]}", xticks=[], yticks=[])
figure.savefig("out/08_digits.png")
print("Notice how hard its mistakes, in out/08_digits.png, are for you too.")
