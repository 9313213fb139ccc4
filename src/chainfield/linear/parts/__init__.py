"""Labels that are made of parts, such as NOUN with Case=Gen and Number=Plur (Müller, Schmid and Schütze, 2013).

Features have weights for the C parts, and a label's score is the sum of its parts' scores. So a rare label learns from
all those that share a part with it. The engine sees the parts as its labels, and only the loss knows better.

Hundreds of labels would make forward-backward slow. They are grouped into a few *classes* that have like neighbours,
and a transition's score depends only on the two classes. The chain over classes is then exact for the labels too.
"""
