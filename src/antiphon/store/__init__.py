"""What is kept: sessions, transcripts, the journal and the operations ledger."""
