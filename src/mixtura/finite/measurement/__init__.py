"""What measurement errors change beyond the pass: the pace of EM, the evidence, and posteriors."""
