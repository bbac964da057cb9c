HashSize = 1000
SumSize = 1000
TallySize = 1000
ParseSize = 1000
