-- Clear a finished job away, in parts. While the field `clearing` has its id, it is no longer a
-- job, and any machine may carry on. The id keeps a slow one from touching the job that follows.
local stage = ARGV[2]
local clearing, id, version, spider, finished, stepped_at =
  unpack(plain('HMGET', 'job', 'clearing', 'id', 'version', 'spider', 'finished', 'stepped_at'))

if stage == 'begin' then  -- Gives the id of what is to be cleared.
  local wanted_spider, newest_version, rest = ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
  local is_ours = id and spider == wanted_spider and (tonumber(version) or 0) <= newest_version
  local has_rested = rest and now - (tonumber(stepped_at) or 0) >= rest
  if is_ours and finished and has_rested and #plain('ZRANGEBYSCORE', 'members', now, '+inf') == 0 then
    plain('HSET', 'job', 'clearing', id)
    plain('HDEL', 'job', 'id')
    return id
  end
  return clearing
end
if clearing ~= ARGV[3] then
  return 0
end
for index = 4, #ARGV do
  plain('UNLINK', ARGV[index])
end
return 1
