"""What a sample of gold shows: estimates with intervals, the sample itself, and a panel."""
