"""The main branch's runs over time: where they are kept, and what they show."""
