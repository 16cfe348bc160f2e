"""What `turnlab label` does behind its page: edits, the scheme, the queue and the learner."""
