int HashSize = 1000;
int SumSize = 1000;
int TallySize = 1000;
int ParseSize = 1000;
