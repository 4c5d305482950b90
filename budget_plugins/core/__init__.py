"""What every layer shares: tokenizers, budgets, passages, templates, reports and errors."""
