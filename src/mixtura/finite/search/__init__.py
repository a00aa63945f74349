"""One search that grows and prunes a model, judging each new component by the rows near it."""
