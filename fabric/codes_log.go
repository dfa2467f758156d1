package fabric

var logCodes = []Entry{}
