package text

var HashSize = 1000
var SumSize = 1000
var TallySize = 1000
var ParseSize = 1000
