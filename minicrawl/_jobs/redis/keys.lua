-- The head of each script that writes: the time, and the job's keys. ARGV[1]: their prefix.
-- The set `keys` names every key that should exist, as a missing one would pass for an empty one.
local prefix = ARGV[1]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local CREATES = {APPEND = true, HINCRBY = true, HSET = true, RPUSH = true, SADD = true, ZADD = true}
local REMOVES = {DEL = true, HDEL = true, SREM = true, ZPOPMIN = true, ZREM = true}
local existed = {}
local may_differ = {}

-- For `job`, and for the keys that it can do without.
local function plain(command, key, ...)
  return redis.call(command, prefix .. key, ...)
end

local function count(field, by)
  return plain('HINCRBY', 'job', field, by)
end

local function lose(key)
  plain('HSET', 'job', 'lost', key)
  error('LOSTKEY ' .. key .. ' ')
end

local function guard(key)
  if existed[key] == nil then
    existed[key] = plain('EXISTS', key) == 1
    if not existed[key] and plain('SISMEMBER', 'keys', key) == 1 then
      lose(key)
    end
  end
end

local function call(command, key, ...)
  guard(key)
  if (existed[key] and REMOVES or CREATES)[command] then
    may_differ[key] = true
  end
  return redis.call(command, prefix .. key, ...)
end

local function may_exist(key)
  guard(key)
  return existed[key] or may_differ[key]
end

local function save_keys()
  for key in pairs(may_differ) do
    local exists = plain('EXISTS', key) == 1
    if exists ~= existed[key] then
      plain(exists and 'SADD' or 'SREM', 'keys', key)
    end
  end
end

-- A write that changes nothing. A replica or a full server refuses it, before its data is trusted.
local function try_writing()
  plain('SET', 'probe', '', 'XX')
end
