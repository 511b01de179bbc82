-- The first of these keys that is lost. A script, as steps make and remove keys all the time.
for index = 2, #ARGV do
  local key = ARGV[index]
  if plain('EXISTS', key) == 0 and plain('SISMEMBER', 'keys', key) == 1 then
    return key
  end
end
return false
