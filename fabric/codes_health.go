package fabric

var healthCodes = []Entry{}
